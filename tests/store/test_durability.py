import json
import os
import sqlite3
import sys
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest
from full_disk import fillable, full_disk
from harness import wait_until

from rota.core.errors import Invalid, StoreFailure
from rota.store.opening import open_store


def execute(store, statement, *values):
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def spoil_table(store, table):
    ((page,),) = execute(store, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    ((size,),) = execute(store, "PRAGMA page_size")
    with open(store, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def test_a_home_has_one_owner_and_is_private(rota):
    assert "already running" in rota.cli("up", code=1).stderr
    assert "already running" in rota.cli("up", "--detach", code=1).stderr

    assert rota.api.health()["pid"] == rota.process.pid
    assert [path.name for path in (rota.home.root, *rota.home.root.iterdir()) if path.stat().st_mode & 0o077] == []


def test_a_dead_daemons_pid_in_the_hands_of_another_process_blocks_nothing(rota):
    rota.kill()
    rota.home.address.write_text(json.dumps(json.loads(rota.home.address.read_text()) | {"pid": os.getpid()}))

    assert "rota up" in rota.cli("status", code=1).stderr
    assert rota.json("down") == {"stopped": False}
    assert rota.start().api.health()["pid"] == rota.process.pid


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_is_reported_and_loses_neither_a_result_nor_a_slot(stopped):
    rota = fillable(stopped).start(at="2027-01-04T08:00Z")
    rota.add("due", notify="x", daily_at="09:00")
    rota.add("busy", command="echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo x >> deeds; echo kept")
    busy = rota.api.start("busy")
    rota.pid_in("pid")

    with full_disk(rota):
        (rota.workspace / "go").touch()
        rota.set_clock("2027-01-04T09:00Z")

        with pytest.raises(StoreFailure, match="Is the disk full"):
            rota.add("refused", notify="x")
        with pytest.raises(StoreFailure):
            rota.api.back_up()
        wait_until(lambda: any("scheduler is failing" in problem for problem in rota.api.health()["problems"]))
        assert rota.json("status", code=1)["status"] == "degraded"
        assert [run["status"] for run in rota.runs()] == ["running"]

    assert rota.api.wait(busy["id"])["output"] == "kept"
    assert [run["status"] for run in rota.fired("due", 1)] == ["completed"]
    wait_until(lambda: rota.api.health()["status"] == "ok")
    assert (rota.workspace / "deeds").read_text() == "x\n"
    assert [item["name"] for item in rota.api.all_automations()] == ["busy", "due"]
    assert list((rota.home.root / "backups").iterdir()) == []


def test_a_store_that_is_not_sound_stops_the_start_and_is_left_as_it_is(rota):
    rota.add("job", notify="x")
    rota.stop()
    store = rota.home.store
    sound = store.read_bytes()

    for harm, cause in [
        (lambda: store.write_bytes(b""), "it is empty"),
        (lambda: store.write_bytes(b"not a database" * 999), "is damaged"),
        (lambda: store.write_bytes(sound[: len(sound) // 2]), "is damaged"),
        (lambda: spoil_table(store, "revisions"), "is damaged"),
        (lambda: execute(store, "PRAGMA user_version = 0"), "not a Rota store"),
        (lambda: execute(store, "PRAGMA user_version = 999"), "newer Rota"),
    ]:
        store.write_bytes(sound)
        harm()
        harmed = store.read_bytes()
        assert cause in rota.cli("up", code=1).stderr
        assert store.read_bytes() == harmed


@pytest.mark.parametrize("finder", ["check_store", "back_up"])
def test_damage_found_in_a_live_store_is_reported_and_ends_all_writing(rota, finder):
    rota.restart()
    spoil_table(rota.home.store, "durations")

    with pytest.raises(StoreFailure, match=r"rota\.db is damaged"):
        getattr(rota.api, finder)()
    with pytest.raises(StoreFailure, match="is damaged"):
        rota.add("job", notify="x")
    assert rota.api.health()["status"] == "degraded"


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE revisions SET definition = '{\"name\": ' WHERE automation = ?",
        "UPDATE revisions SET definition = '{}' WHERE automation = ?",
        "UPDATE revisions SET definition = json_set(definition, '$.timezone', 'Lost/Zone') WHERE automation = ?",
        "UPDATE automations SET anchor = 'then' WHERE id = ?",
    ],
    ids=["not JSON", "no keys", "a lost zone", "no anchor"],
)
def test_a_spoilt_definition_is_reported_and_the_others_run(stopped, harm):
    rota = stopped.start(at="2027-01-04T08:00Z")
    id = rota.add("broken", notify="x", daily_at="08:30")["id"]
    rota.add("sound", notify="x", daily_at="09:00")
    execute(rota.home.store, harm, id)
    rota.set_clock("2027-01-04T09:00Z")

    assert rota.fired("sound", 1)[0]["status"] == "completed"
    health = rota.api.health()
    assert health["status"] == "ok" and any("'broken' is unreadable" in text for text in health["warnings"])
    assert any(notice["automation"] == "broken" for notice in rota.api.notices()["items"])
    assert "unreadable" in rota.cli("list").stdout and "rota apply" in rota.cli("show", "broken").stdout

    assert "unreadable" not in rota.cli("apply", "-", input="name: broken\nnotify: x\ndaily_at: 08:30").stdout
    assert rota.enable("broken")["next_run_at"] == "2027-01-05T08:30:00.000Z"
    assert not any("broken" in text for text in rota.api.health()["warnings"])


def test_a_run_of_an_unreadable_definition_is_refused(rota):
    rota.add("broken", command="true")
    execute(rota.home.store, "UPDATE revisions SET definition = '[]'")

    with pytest.raises(Invalid, match="unreadable"):
        rota.api.start("broken")
    assert rota.api.delete("broken")["deleted"]


def test_a_sqlite_that_is_too_old_is_named_before_a_store_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(StoreFailure, match=r"Rota needs 3\.35"):
        open_store(tmp_path / "rota.db", ZoneInfo("UTC"))
    assert list(tmp_path.iterdir()) == []
