import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROTA, is_alive, wait_until
from pi_package.person import add_rival_tool


def commands(pi):
    return {command["name"] for command in pi.command("get_commands")["commands"]}


def move_away(rota):
    """As if the virtual environment that installed the package were gone."""
    file = rota.home.root / "pi-package/installation.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"command": [str(rota.folder / "gone/bin/python")]}))


def test_installing_adds_only_the_interactive_part_and_uninstalling_takes_it_out(rota, open_pi, model):
    folder = Path(rota.json("pi", "install")["path"])

    settings = json.loads((rota.pi_folder / "settings.json").read_text())
    assert len(settings["packages"]) == 1
    assert settings["defaultModel"] == "basic"
    assert not {"unattended.ts", "mcp.ts", "workspace.ts"} & {path.name for path in folder.rglob("*")}
    pi = open_pi()
    assert {"schedule", "skill:schedule"} <= commands(pi)
    assert pi.call("schedule", action="list") == ("No jobs.", False)
    assert "report" not in model.requests[0].tools

    rota.add("unattended", prompt="Look.", tier="mutate")
    assert rota.run("unattended")["status"] == "completed"
    assert "schedule" not in model.requests[-1].tools

    rota.cli("pi", "uninstall")
    rota.cli("pi", "uninstall")
    assert not folder.exists()
    assert not json.loads((rota.pi_folder / "settings.json").read_text()).get("packages")
    assert not {"schedule", "skill:schedule"} & commands(open_pi())


def test_two_pis_that_open_together_start_one_daemon_which_outlives_them(stopped, open_pi):
    with ThreadPoolExecutor() as pool:
        pis = list(pool.map(lambda _: open_pi(env={"ROTA_HOME": ""}), range(2)))

    for pi in pis:
        assert not [toast for toast in pi.toasts("warning") if "could not be started" in toast]
        assert pi.call("schedule", action="list") == ("No jobs.", False)
        pi.close()
    assert stopped.api.health()["status"] == "ok"


def test_a_call_starts_the_daemon_again_after_it_was_killed(stopped, open_pi):
    pi = open_pi()
    os.kill(pid := stopped.api.health()["pid"], signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))

    assert pi.call("schedule", action="list") == ("No jobs.", False)


def test_after_rota_has_moved_it_is_found_on_the_path_or_the_way_out_is_named(stopped, open_pi):
    move_away(stopped)

    text, failed = open_pi().call("schedule", action="list")
    assert failed
    assert "rota pi install" in text
    found = open_pi(env={"PATH": f"{Path(ROTA).parent}:{os.defpath}"})
    assert found.call("schedule", action="list") == ("No jobs.", False)


def test_starting_an_upgraded_daemon_brings_the_package_up_to_date(stopped, open_pi):
    package = stopped.home.root / "pi-package"
    (package / "interactive/rota.ts").write_text("export default function () {}")
    (package / "interactive/old.ts").write_text("")
    move_away(stopped)

    stopped.start().stop()

    assert not (package / "interactive/old.ts").exists()
    assert open_pi().call("schedule", action="list") == ("No jobs.", False)


def test_another_extension_with_a_schedule_tool_keeps_it_and_the_person_is_told(rota, open_pi):
    add_rival_tool(rota, "schedule")

    pi = open_pi()

    assert pi.call("schedule") == ("theirs", False)
    assert any("schedule tool is left out" in toast and "other.ts" in toast for toast in pi.toasts("warning"))
