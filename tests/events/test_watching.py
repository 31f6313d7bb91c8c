import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from harness import wait_until
from programs import needs

from rota.core import limits

SAMPLE = {"path": "sample"}


def watch(rota, name, glob=None, command='printf %s "$FILE"', workspace=None):
    """Enables an automation that watches the folder of its name."""
    folder = (workspace or rota.workspace) / name
    folder.mkdir(exist_ok=True)
    rota.add(name, workspace, watch=glob or f"{name}/*", command=command, env={"FILE": "${{ event.path }}"})
    assert rota.api.wait(rota.api.start(name, enable=True, event=SAMPLE)["id"])["status"] == "completed"
    return folder


def paths(rota, name, count=0):
    """Of every run that a file has started, once `count` have finished."""
    if count:
        rota.fired(name, count)
    return [rota.api.run(run["id"])["event"]["path"] for run in rota.runs(name)[::-1] if run["trigger"] == "watch"]


def let_all_settle(rota):
    """A file that is dropped now has its run after any that was dropped before."""
    if not (rota.workspace / "marker").exists():
        watch(rota, "marker")
    done = len(paths(rota, "marker"))
    (rota.workspace / "marker" / str(done)).touch()
    rota.fired("marker", done + 1)


def test_a_file_gets_one_run_however_it_arrives(rota):
    odd = ["-rf $(touch owned) 'a\".txt", "line\nbreak.txt", "Ünï 日本.TXT", "${{ event }}.txt"]
    (rota.workspace / "old").mkdir()
    (rota.workspace / "old/there.txt").write_text("before")
    old, slow, saved, names = (watch(rota, name) for name in ("old", "slow", "saved", "names"))
    deep = watch(rota, "deep", "deep/**/*.txt", command="true")
    watch(rota, "top", "*.md", command='[ "$FILE" = sample ] || cat "$FILE"')

    (rota.workspace / "--version=.md").write_text("its content")
    (deep / "a/b").mkdir(parents=True)
    (deep / "a/b/c.txt").touch()
    (deep / "a/b/other.md").touch()
    for name in odd:
        (names / name).touch()
    (saved / "note.txt.tmp").write_text("draft")
    (old / "there.txt").chmod(0o600)
    with open(slow / "long.txt", "wb", buffering=0) as file:
        for _ in range(30):  # for longer than a file takes to settle
            file.write(b"x")
            time.sleep(0.1)
    (saved / "note.txt.tmp").rename(saved / "note.txt")
    let_all_settle(rota)

    assert paths(rota, "slow", 1) == ["slow/long.txt"]
    assert paths(rota, "saved", 1) == ["saved/note.txt"]
    assert paths(rota, "deep", 1) == ["deep/a/b/c.txt"]
    assert sorted(run["output"] for run in rota.fired("names", 4)) == sorted(f"names/{name}" for name in odd)
    assert rota.fired("top", 1)[0]["output"] == "its content"
    assert not (rota.workspace / "owned").exists()
    assert paths(rota, "old") == []
    (old / "there.txt").write_text("after")
    assert paths(rota, "old", 1) == ["old/there.txt"]


def test_what_happens_while_the_daemon_is_down_or_rota_has_it_paused_counts_and_during_a_persons_pause_not(rota):
    down, paused, edited, widened = (watch(rota, name, f"{name}/*.a") for name in ("down", "paused", "edited", "wide"))
    for name in ("changed.a", "same.a"):
        (down / name).touch()
    (widened / "old.b").touch()
    rota.api.pause("paused")
    rota.edit("edited", command="true")
    for folder in (paused, edited, widened):
        (folder / "meanwhile.a").touch()
    rota.edit("wide", watch=["wide/*.a", "wide/*.b"])
    rota.fired("down", 2)
    assert paths(rota, "wide", 1) == ["wide/meanwhile.a"]
    rota.stop()

    (down / "changed.a").write_text("more")
    (down / "new.a").touch()
    rota.start().enable("paused")
    (paused / "at-once.a").touch()

    assert sorted(paths(rota, "down", 4)[2:]) == ["down/changed.a", "down/new.a"]
    assert paths(rota, "paused", 1) == ["paused/at-once.a"]
    assert rota.runs("edited")[0]["status"] == "queued"
    rota.api.start("edited", enable=True, event=SAMPLE)
    assert paths(rota, "edited", 1) == ["edited/meanwhile.a"]


def test_a_runs_own_writes_end_and_files_that_others_drop_during_runs_all_get_theirs(rota):
    loops = {
        "appends": 'date >> "$FILE"',
        "copies": 'touch "$FILE.copy"',
        "invents": "mktemp -p invents",
        "logs": '[ "$FILE" = sample ] || date >> logs/log',
    }
    for name, command in loops.items():
        (watch(rota, name, command=command) / "first").touch()
    waits = '[ "$FILE" = sample ] || { touch "began-${FILE#*/}"; until [ -e "go-${FILE#*/}" ]; do sleep 0.05; done; }'
    busy, names = watch(rota, "busy", command=waits), ["one", "two", "three", "four", "five"]

    (busy / names[0]).touch()
    for name, following in zip(names, [*names[1:], ".none"], strict=True):
        wait_until((rota.workspace / f"began-{name}").exists)
        (busy / following).touch()
        (rota.workspace / f"go-{name}").touch()

    assert [run["status"] for run in rota.fired("busy", 5)] == ["completed"] * 5
    assert rota.api.run(rota.runs("busy")[0]["id"])["event"]["chain"] == [f"busy/{name}" for name in names[:4]]
    for name, count in {"appends": 1, "copies": 1, "invents": 3, "logs": 2}.items():
        assert [run["status"] for run in rota.fired(name, count + 1)] == [*["completed"] * count, "skipped"], name
    titles = {notice["title"] for notice in rota.api.notices()["items"]}
    assert titles == {f"{name} is skipping events" for name in loops}

    cut = rota.runs("copies")[0]
    assert f"rota retry {cut['id']}" in cut["error"]
    assert rota.api.wait(rota.api.retry(cut["id"])["id"])["status"] == "completed"
    assert (rota.workspace / "copies/first.copy.copy").exists()


def test_a_loop_through_other_automations_ends_and_a_long_pipeline_is_none(rota):
    def hands_to(folder):
        return f'[ "$FILE" = sample ] || date >> {folder}/file'

    (elsewhere := rota.folder / "elsewhere").mkdir()
    starts = [watch(rota, "ping", command=hands_to("../elsewhere/pong")), watch(rota, "leads")]
    watch(rota, "pong", command=hands_to("../project/ping"), workspace=elsewhere)
    rota.add_enabled("follows", after="leads", command="[ ! -e leads/file ] || date >> leads/file")
    starts += [watch(rota, f"stage{number}", command=hands_to(f"stage{number + 1}")) for number in range(5)][:1]
    (rota.workspace / "stage5").mkdir()
    for folder in starts:
        (folder / "file").touch()

    for name in ("ping", "leads"):
        assert [run["status"] for run in rota.fired(name, 4)] == [*["completed"] * 3, "skipped"], name
    assert rota.fired("stage4", 1)[0]["status"] == "completed"


@needs("unshare")
def test_files_are_still_found_when_inotify_has_no_watches_left(stopped):
    def spawn(argv, env, cwd, stdin, stdout, stderr):
        """The limit is that of a user namespace of the daemon's own."""
        script = 'echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"'
        argv = ["unshare", "--map-root-user", "sh", "-c", script, "sh", sys.executable, *argv]
        return subprocess.Popen(argv, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)

    stopped._spawn = spawn
    folder = watch(rota := stopped.start(), "inbox")
    wait_until(lambda: any("tells of no changes" in warning for warning in rota.api.health()["warnings"]))
    (folder / "file").touch()

    assert paths(rota, "inbox", 1) == ["inbox/file"]


def test_a_thousand_files_are_each_handled_once_across_a_crash(rota):
    folder, handled = watch(rota, "many", command='echo "$FILE" >> handled'), rota.workspace / "handled"
    handled.write_text("")
    names = [f"many/{number:04}" for number in range(1000)]
    for name in names:
        (folder.parent / name).touch()

    wait_until(handled.read_text)
    rota.kill()
    rota.start()
    wait_until(lambda: handled.read_text().endswith(f"{names[-1]}\n"), timeout=150)
    let_all_settle(rota)

    lines, unknown = handled.read_text().split(), rota.runs("many", status="unknown")
    in_flight = {rota.api.run(run["id"])["event"]["path"] for run in unknown}
    assert len(in_flight) <= 1
    assert lines == sorted(set(lines))
    assert set(lines) | in_flight == set(names)
    assert rota.show("many")["totals"]["runs"] == 1 + 1000


def test_a_folder_may_be_missing_or_made_anew_and_what_cannot_be_taken_is_reported(rota):
    late, anew, odd = watch(rota, "late", "late/a/b/*"), watch(rota, "anew"), watch(rota, "odd")
    (rota.folder / "private").touch()
    (odd / "link").symlink_to(rota.folder / "private")
    (odd / os.fsdecode(b"caf\xe9")).touch()
    (odd / "fine").touch()
    assert paths(rota, "odd", 1) == ["odd/fine"]

    warnings = rota.api.health()["warnings"]
    assert len(warnings) == 2
    assert "leads out of the workspace" in warnings[0] and "not UTF-8" in warnings[1]
    assert rota.api.notices()["items"][0]["title"] == "odd cannot take every file"

    (odd / "link").unlink()
    (odd / os.fsdecode(b"caf\xe9")).rename(odd / "café")
    assert paths(rota, "odd", 2)[1:] == ["odd/café"]
    assert rota.api.health()["warnings"] == []

    shutil.rmtree(anew)
    anew.mkdir()
    (late / "a/b").mkdir(parents=True)
    (late / "a/b/file").touch()
    assert paths(rota, "late", 1) == ["late/a/b/file"]
    (anew / "file").touch()
    wait_until(lambda: paths(rota, "anew") == ["anew/file"], timeout=20)  # sooner than the scan that needs no news

    rota.workspace.rename(rota.folder / "away")
    assert "does not exist" in wait_until(lambda: rota.api.health()["warnings"])[0]
    (rota.folder / "away").rename(rota.workspace)
    wait_until(lambda: not rota.api.health()["warnings"])
    let_all_settle(rota)
    assert len(paths(rota, "odd")) == 2


def test_a_full_queue_drops_no_event_silently(rota):
    folder = watch(rota, "full")
    rota.edit("full", command="true")
    rota.stop()
    with closing(sqlite3.connect(rota.home.store)) as store, store:
        copy = """INSERT INTO runs (id, occurrence, status, trigger, automation, revision, owner, workspace, actor,
        lane, queued_at) SELECT ?1, ?1, 'queued', 'watch', automation, revision, owner, workspace, actor, lane,
        queued_at FROM runs LIMIT 1"""
        store.executemany(copy, ([f"filler{number:05}"] for number in range(limits.QUEUED_EVENTS)))
    (folder / "file").touch()
    rota.start()

    assert "10,000 runs wait already" in wait_until(lambda: rota.api.health()["warnings"])[0]
    rota.api.cancel("filler00000")
    wait_until(lambda: not rota.api.health()["warnings"])
    assert rota.api.run(rota.api.runs("full", limit=1)["items"][0]["id"])["event"] == {"path": "full/file"}

    answer = httpx.post(rota.edit("full", webhook=True)["webhook_url"], trust_env=False)
    assert (answer.status_code, "10,000 runs wait" in answer.text) == (429, True)
    rota.add("leader", command="true")
    rota.edit("full", after="leader")
    rota.run("leader")
    assert "10,000 runs already wait" in rota.runs("full", status="skipped")[0]["error"]
    titles = [notice["title"] for notice in rota.api.notices()["items"]]
    assert titles == ["full is skipping events", "full is refusing deliveries", "full cannot take every file"]


@pytest.mark.skipif(sys.platform != "linux", reason="looks for inotify")
def test_the_system_is_asked_for_changes_only_while_something_is_watched(rota):
    def is_listening():
        for descriptor in Path(f"/proc/{rota.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if "inotify" in os.readlink(descriptor):
                    return True
        return False

    rota.add("later", watch="*", command="true")
    rota.run("later")
    assert not is_listening()

    rota.enable("later")
    wait_until(is_listening)
    rota.api.pause("later")
    wait_until(lambda: not is_listening())
