"""What only a container has: a life between steps, and limits."""

import shutil
import signal

import pytest
from folders import write
from harness import wait_until
from people import add_user
from sandboxes.helping import Sleepers, attempt, run, sh, start

from rota.client.allowances import AllowancesClient
from rota.testing import Call

long = pytest.mark.long


@pytest.fixture(scope="module")
def rota(homes, podman):
    rota = homes()
    rota.env |= podman.env
    rota.before_start = rota.folder / "before-start"  # a script for the moment at which the engine has only paths
    engine = f'[ "$1" != start ] || [ ! -e {rota.before_start} ] || sh {rota.before_start}'
    write(rota.folder / "bin/podman", f'#!/bin/sh\n{engine}\nexec {shutil.which("podman")} "$@"').chmod(0o755)
    write(rota.user_home / ".profile", f"PATH={rota.folder}/bin:$PATH")
    yield rota.start(sandbox_processes=100, stop_grace="1s")
    rota.stop()
    assert podman.containers() == []
    assert "Traceback" not in rota.errors(), rota.errors()


def of(person):
    return f"--filter=label=rota.user={person.name}"


def test_a_step_is_confined_and_a_folder_swapped_for_a_link_meanwhile_is_refused(rota, podman):
    fay, private = add_user(rota, "fay"), write(rota.folder / "private/file", "").parent
    (shared := rota.folder / "shared/inner").mkdir(parents=True)
    AllowancesClient(rota.api).share(rota.api.register_workspace(shared.parent)["id"], ["fay"])
    assert sh(fay, f"echo $HOSTNAME; ls {rota.home.root}") == "sandbox\nlibrary\nusers"

    write(rota.before_start, f"rmdir {shared}; ln -s {private} {shared}; rm $0")
    failed = run(fay, command=f"rm {shared}/file", allow_paths=[str(shared)])

    assert failed["reason"] == "sandbox_unavailable" and not rota.before_start.exists()
    assert (private / "file").exists() and not podman.containers("--all", of(fay))


@long
def test_one_container_stays_for_each_user_workspace_and_network_setting(rota, podman):
    ann, ben = add_user(rota, "ann"), add_user(rota, "ben")
    (other := ann.workspace / "other").mkdir()
    look = "cat /tmp/mark 2>/dev/null || echo fresh"

    sh(ann, "echo kept > /tmp/mark")

    assert attempt(ann, Call("read", path="/tmp/mark"), tier="mutate") == ["kept\n"]
    assert [sh(ben, look), sh(ann, look, workspace=other), sh(ann, look, network=True)] == ["fresh"] * 3
    assert len(podman.containers(of(ann))) == 3
    rota.restart()
    assert (podman.containers(), sh(ann, look)) == ([], "kept")
    podman("rm", "--force", "--time=0", *podman.containers(of(ann)))
    assert sh(ann, look) == "fresh"
    assert {"check": "sandbox", "status": "ok", "detail": "podman works"} in rota.json("doctor")


@long
def test_a_new_image_or_mount_replaces_it_but_not_under_a_step_and_the_home_stays(rota, podman):
    cat = add_user(rota, "cat")
    waiting = start(cat, command="echo mine > file; until [ -e go ]; do sleep 0.05; done; ls /opt")
    wait_until((cat.workspace / "file").exists)
    (old,) = podman.containers(of(cat))

    podman.build("second")

    assert sh(cat, "ls /opt; cat file") == "second\nmine"
    assert old in podman.containers(of(cat))
    (cat.workspace / "go").touch()
    assert cat.api.wait(waiting)["output"] == "first"
    (new,) = podman.containers("--all", of(cat))
    assert new != old

    (shelf := rota.home.user_library("cat") / "skills").rename(shelf.with_name("aside"))
    (shelf / "added").mkdir(parents=True)
    assert sh(cat, f"ls {shelf}; cat file") == "added\nmine"
    assert len(podman.containers("--all", of(cat))) == 1


@long
def test_processes_are_limited(rota):
    dan = add_user(rota, "dan")
    threads = "import threading, time; [threading.Thread(target=time.sleep, args=[9], daemon=True).start() for _ in %s]"

    sh(dan, f"python3 -c '{threads % 'range(20)'}'")

    assert "can't start new thread" in run(dan, command=f"python3 -c '{threads % 'range(200)'}'")["error"]


@long
def test_the_container_is_stopped_when_the_relay_cannot_answer_for_it(rota, podman):
    eve, sleepers = add_user(rota, "eve"), Sleepers()
    # A keeper that the kernel ends for want of memory looks the same.
    lost = run(eve, command=f"{sleepers.left_behind} kill -9 $PPID; sleep 300")
    assert (lost["status"], len(sleepers), podman.containers(of(eve))) == ("unknown", 0, [])

    start(eve, command=sleepers.three)
    wait_until(lambda: len(sleepers) == 3)
    podman("exec", "--detach", *podman.containers(of(eve)), "sleep", sleepers.seconds)
    wait_until(lambda: len(sleepers) == 4)
    rota.stop(signal.SIGKILL)
    rota.start()
    assert (len(sleepers), podman.containers(of(eve))) == (0, [])


@long
def test_a_missing_image_is_named_with_the_way_to_build_it(homes, podman):
    rota = homes()
    rota.env |= podman.env

    failed = run(rota.start(sandbox_image="localhost/absent"), command="touch made", sandbox=True)

    assert (failed["reason"], list(rota.workspace.iterdir())) == ("sandbox_unavailable", [])
    assert "podman build -t localhost/absent -f" in failed["error"]
