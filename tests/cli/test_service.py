"""`rota service`, under a real systemd in a container, and with stand-ins for what needs no manager."""

import contextlib
import json
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from folders import write
from harness import ROTA, wait_until
from manual.sentences import as_written
from programs import needs
from sandboxes.engines import IMAGE, Podman

import rota as package
from rota.cli.service_managers import Launchd, Service, Systemd

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs systemd's layout")
ODD_HOME = '/root/100% "of" $HOME \\ %z'


@on_linux
def test_the_service_is_written_enabled_and_removed(stopped):
    for name in ("systemctl", "loginctl"):
        script = f'#!/bin/sh\necho "$@" >> "$HOME/asked"\n[ "$REFUSE" != {name} ] || {{ echo no bus >&2; exit 1; }}\n'
        write(stopped.folder / "bin" / name, script).chmod(0o755)
    stopped.env |= {"PATH": f"{stopped.folder}/bin:{stopped.env['PATH']}", "ROTA_TOKEN": "a-secret"}
    unit = stopped.user_home / ".config/systemd/user/rota.service"

    assert stopped.json("service", "install", env={"ROTA_STOP_GRACE": "2m"}) == {"path": str(unit), "started": True}
    assert "a-secret" not in unit.read_text() and "TimeoutStopSec=165\n" in unit.read_text()
    assert "enable-linger" in (stopped.user_home / "asked").read_text()

    assert "when you log out (no bus)" in stopped.cli("service", "install", env={"REFUSE": "loginctl"}).stderr
    assert "did not take it: no bus" in stopped.cli("service", "install", env={"REFUSE": "systemctl"}, code=1).stderr
    other = {"ROTA_HOME": str(stopped.folder / "other")}
    assert "An account has one service" in stopped.cli("service", "install", env=other, code=1).stderr
    assert stopped.json(*as_written("rota service uninstall")[1:])["removed"] and not unit.exists()


@needs("systemd-analyze")
def test_systemd_accepts_the_unit_even_with_odd_paths(tmp_path):
    program = tmp_path / "100% of $HOME"
    program.symlink_to(sys.executable)
    unit = tmp_path / "rota.service"
    service = Service([str(program), "up"], {"ROTA_HOME": '/a "b" \\ %z\nc\rd'}, 60, 0o022, tmp_path / "log")
    unit.write_bytes(Systemd().file(service))

    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verdict.returncode, "rota.service" in verdict.stderr) == (0, False), verdict.stderr


def test_the_launchd_agent_starts_at_login_and_again_after_a_failure(tmp_path):
    launchd, argv, env = Launchd(), ["/a & b/python", "up"], {"ROTA_HOME": "/<home>"}
    launchd.path = tmp_path / "agent.plist"
    launchd.path.write_bytes(launchd.file(Service(argv, env, 60, 0o022, Path("/log"))))

    agent = plistlib.loads(launchd.path.read_bytes())
    assert (agent["ProgramArguments"], agent["EnvironmentVariables"], agent["ExitTimeOut"]) == (argv, env, 60)
    assert agent["RunAtLoad"] and agent["KeepAlive"] == {"SuccessfulExit": False}
    assert launchd.serves(Path("/<home>")) and not launchd.serves(Path("/other"))


class Machine:
    """A container with no network that boots systemd, and borrows this machine's programs, read-only."""

    def __init__(self, podman, folder, cache_dir):
        write(
            folder / "units/test.target", "[Unit]\nWants=dbus.service systemd-logind.service systemd-journald.service\n"
        )
        write(folder / "pam/systemd-user", "account required pam_permit.so\nsession required pam_systemd.so\n")
        borrowed = {"/usr", sys.prefix, sys.base_prefix, Path(package.__file__).parents[1], cache_dir}
        mounts = [f"--volume={path}:{path}:ro" for path in borrowed]
        mounts += [f"--volume={folder}/units:/etc/systemd/system.control:ro", f"--volume={folder}/pam:/etc/pam.d:ro"]
        boot = ["/usr/lib/systemd/systemd", "--unit=test.target", "systemd.firstboot=off"]
        self._podman, self._cache_dir = podman, cache_dir
        self._id = podman("run", "--detach", "--network=none", "--systemd=always", *mounts, IMAGE, *boot)
        wait_until(lambda: self.passes("systemctl is-active test.target"))

    def sh(self, script):
        env = {"ROTA_HOME": ODD_HOME, "ROTA_CACHE_DIR": self._cache_dir, "XDG_RUNTIME_DIR": "/run/user/0"}
        env |= {"HOME": "/root", "PATH": f"{Path(ROTA).parent}:/usr/bin"}
        flags = [f"--env={name}={value}" for name, value in env.items()]
        return self._podman("exec", *flags, "--workdir=/tmp", self._id, "sh", "-ec", script)

    def passes(self, script):
        return self.sh(f"if ({script}) >/dev/null 2>&1; then echo yes; fi") == "yes"

    def rota(self, line):
        return json.loads(self.sh(f"rota {line} --json"))

    def unit(self, name):
        return self.sh(f"systemctl --user show --value --property={name} rota")

    def reboot(self):
        self.sh("systemctl stop user@0")  # the part of a shutdown that concerns a user's services
        self._podman("restart", "--time=0", self._id)


@pytest.fixture
def machine(tmp_path, cache_dir):
    with contextlib.closing(Podman(tmp_path, cache_dir)) as podman:
        yield Machine(podman, tmp_path, cache_dir)


@pytest.mark.long
@needs("systemctl", "dbus-daemon")
def test_the_life_of_the_service_under_a_real_systemd(machine):
    def start_a_long_run():
        id = machine.rota("run long --no-wait")["id"]
        wait_until(lambda: machine.passes("pgrep -x sleep"))
        return id

    def ending(id):
        run = json.loads(machine.sh(f"rota result {id} --json || true"))
        return run["status"], machine.passes("pgrep -x sleep")

    machine.sh("mkdir -p /root; systemctl start user@0")  # as a login does

    # A daemon that cannot start is not called started.
    holder = f"{shlex.quote(sys.executable)} -m http.server --bind 127.0.0.1 7682"
    machine.sh(f"systemd-run --unit=holder {holder}")
    wait_until(lambda: machine.passes("bash -c ': <> /dev/tcp/127.0.0.1/7682'"))
    assert "did not start" in machine.sh("! rota service install 2>&1")
    assert machine.unit("SubState") in ("dead", "failed")  # and not waiting to try again
    machine.sh("systemctl stop holder")

    assert machine.sh("umask 027; rota service install").endswith("Started.")
    assert str(machine.rota("status")["pid"]) == machine.unit("MainPID")
    wait_until(lambda: "Rota is up" in machine.sh(shlex.join(as_written("journalctl --user-unit rota"))))
    machine.rota("add env --command 'umask; echo \"$ROTA_HOME\" ${NOTIFY_SOCKET-unset}'")
    assert machine.rota("run env")["output"] == f"0027\n{ODD_HOME} unset"
    machine.rota("add long --command 'sleep 600'")

    crashed = start_a_long_run()
    machine.sh("systemctl --user kill --kill-who=main --signal=KILL rota")
    wait_until(lambda: machine.passes("rota status"))
    assert ending(crashed) == ("unknown", False)

    interrupted = start_a_long_run()
    machine.reboot()
    wait_until(lambda: machine.passes("rota status"))  # with nobody logged in
    assert ending(interrupted) == ("cancelled", False)

    machine.rota("down")
    wait_until(lambda: machine.unit("ActiveState") == "inactive")  # which is not restarted
    machine.sh('echo "port = many" > "$ROTA_HOME/config.toml"; ! systemctl --user start rota')
    assert (machine.unit("SubState"), machine.unit("ExecMainStatus")) == ("failed", "78")
    machine.sh('rm "$ROTA_HOME/config.toml"')
    assert machine.rota("service install")["started"]
    machine.rota("service uninstall")
    assert not machine.passes("rota status") and machine.unit("LoadState") == "not-found"

    # Beside a daemon that was started by hand, and from a shell whose settings folder the manager does not know.
    machine.sh("rota up --detach")
    assert "left alone" in machine.sh("XDG_CONFIG_HOME=/root/elsewhere rota service install")
    assert (machine.unit("UnitFileState"), machine.unit("ActiveState")) == ("enabled", "inactive")
