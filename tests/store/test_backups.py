"""`rota backup` and `rota restore`."""

import gzip
import io
import itertools
import os
import shutil
import sqlite3
import tarfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import Rota, wait_until
from people import add_user

from rota import app, archive
from rota.client import Client
from rota.client.library import LibraryClient
from rota.client.machines import MachinesClient
from rota.core.errors import Forbidden, Refused


@pytest.fixture
def other(tmp_path, model, cache_dir, forker):
    (folder := tmp_path.resolve() / "other").mkdir()
    other = Rota(folder, model, cache_dir, forker)
    yield other
    other.stop()
    assert "Traceback" not in other.errors(), other.errors()


def test_a_restore_brings_back_everything_even_in_another_home(rota, other):
    backup = rota.user_home / "rota-backup.tar.gz"
    rota.api.set_secret("KEY", "open sesame")
    rota.add_enabled("job", command="echo $KEY | rev", secrets=["KEY"], every="1h")
    LibraryClient(rota.api).create("skill", "ours")
    alice = add_user(rota, "alice")
    alice.api.set_secret("HERS", "another value")
    LibraryClient(alice.api).create("skill", "hers", scope="user")
    alice.add("hello", notify="Hello")
    (alice.workspace / "empty").mkdir()
    (script := alice.workspace / os.fsdecode(b"caf\xe9.sh")).write_text("Hers.")
    script.chmod(0o750)
    (dotfile := rota.user_home / "rota.toml").write_text("max_agents = 3\n")
    rota.home.config.symlink_to(dotfile)
    MachinesClient(rota.api).add("box", other.start().url, other.token)
    before, token, other_token = rota.runs("job")[0], rota.token, other.token

    assert str(rota.home.secret_key) in rota.cli("backup", backup).stdout
    assert backup.stat().st_mode & 0o077 == 0
    assert "already running" in rota.cli("restore", backup, code=1).stderr
    key = rota.home.secret_key.read_bytes()
    assert not any(secret in gzip.decompress(backup.read_bytes()) for secret in (key, token.encode(), b"open sesame"))
    (kept := rota.user_home / "key").write_bytes(key + b"\r\n")
    rota.stop()
    shutil.rmtree(rota.home.root)
    other.cli("down")
    assert "--key FILE" in other.cli("restore", backup, code=1).stderr
    assert "is not the key" in other.cli("restore", backup, "--key", dotfile, code=1).stderr
    other.cli("restore", backup, "--key", kept, "--keep-access")
    other.restart()

    assert other.token == token and other.home.config.read_text() == "max_agents = 3\n"
    assert [path.read_text() for path in other.home.replaced.glob("*/token")] == [other_token]
    assert other.api.run(before["id"])["output"] == "emases nepo" and "emases nepo" in other.log(before)
    assert other.show("job")["enabled"] and other.run("job")["output"] == "emases nepo"
    assert [machine["name"] for machine in MachinesClient(other.api).listed()] == ["box"]
    hers, home = Client(other.home, alice.token), other.home.user_home("alice")
    assert {"ours", "hers"} <= {item["name"] for item in LibraryClient(hers).items()}
    assert [secret["name"] for secret in hers.secrets()] == ["HERS"]
    assert hers.automation("hello")["workspace_path"] == str(home) and (home / "empty").is_dir()
    assert ((home / script.name).read_text(), (home / script.name).stat().st_mode & 0o777) == ("Hers.", 0o750)


def test_a_restore_repeats_nothing_that_may_have_happened_since(stopped, hook):
    rota = stopped.start(at="2027-01-04T08:00Z")

    def deed(name):
        return f"echo {name} >> deeds"

    rota.add_enabled("hourly", every="1h", command=deed("hourly"), expect_success_within="2h")
    rota.add_enabled("twice", every="1h", max_runs=2, command=deed("twice"))
    rota.add_enabled("mindful", every="2h", command=deed("mindful"))
    rota.api.set_memory("mindful", "Answered up to the 7th.")
    hook.status = 500
    rota.api.set_destination("chat", hook.url)
    rota.add("news", notify="Hello", deliver=["chat"])
    rota.run("news")
    rota.add_enabled("yearly", every="365d", max_runs=2, command="true")
    rota.add_enabled("once", once="30m", command=deed("once"))
    rota.add_enabled("later", once="10h", command=deed("later"))
    rota.add_enabled("files", watch="*.txt", command=deed("files"))
    rota.add_enabled("counted", watch="*.csv", max_runs=5, command="true")
    rota.add("slow", command=f"echo $$ > pid; until test -e free; do sleep 0.05; done; {deed('slow')}")
    rota.add_enabled("follower", after="slow", after_on="any", command=deed("follower"))
    rota.add("gated", steps=[{"id": "ok", "approval": "Go?"}, {"id": "deed", "command": deed("gated")}])
    unfinished = [rota.run("gated"), rota.api.start("slow"), rota.api.start("slow")]
    rota.pid_in("pid")

    file = rota.api.back_up()["path"]
    (rota.workspace / "free").touch()
    (rota.workspace / "new.txt").touch()
    rota.api.decide(unfinished[0]["id"], True)
    rota.set_clock("2027-01-04T09:10Z")
    for name, count in {"hourly": 1, "twice": 1, "once": 1, "files": 1, "follower": 2}.items():
        rota.fired(name, count)
    rota.stop()
    (rota.workspace / "deeds").write_text("")
    rota.cli("restore", file)
    hook.status = 200
    rota.start(at="2027-01-04T12:30Z")

    ended = [rota.api.run(run["id"]) for run in unfinished] + rota.fired("once", 1)
    assert {(run["status"], run["reason"]) for run in ended} == {("unknown", "restored")}
    assert [(run["status"], run["reason"]) for run in rota.fired("hourly", 1)] == [("skipped", "restored")]
    off = {each["name"] for each in rota.api.all_automations() if not each["enabled"]}
    assert off == {"twice", "mindful", "counted", "once", "slow", "gated"} and rota.api.approvals() == []
    assert "paused by a restore" in rota.api.why("twice")["reasons"][0]
    notices = rota.api.notices()["items"]
    told = {notice["title"] for notice in notices if notice["kind"] in ("paused", "alarm")}
    assert told == {"twice is paused", "mindful is paused", "counted is paused"}
    (rota.workspace / "meanwhile.csv").touch()
    assert [each["status"] for notice in notices for each in notice["deliveries"]] == ["abandoned"]

    rota.restart(at="2027-01-04T18:30Z")  # this is plain downtime again
    rota.fired("later", 1)
    rota.api.enable("counted")
    assert rota.api.run(rota.fired("counted", 1)[0]["id"])["event"]["path"] == "meanwhile.csv"
    (rota.workspace / "newer.txt").touch()
    assert rota.api.run(rota.fired("files", 1)[0]["id"])["event"]["path"] == "newer.txt"
    wait_until(lambda: rota.runs("hourly", status="completed")[0]["trigger"] == "schedule")
    assert sorted((rota.workspace / "deeds").read_text().split()) == ["files", "hourly", "later"]
    assert hook.accepted == []


def test_a_members_links_are_not_followed_and_their_files_stop_no_backup(rota, other):
    home = add_user(rota, "alice").workspace
    (private := rota.user_home / "private").write_text("not for the backup")
    (home / "file").symlink_to(private)
    (home / "folder").symlink_to(rota.user_home)
    (home / "hard").hardlink_to(private)
    (home / "one").write_text("twice hers")
    (home / "two").hardlink_to(home / "one")
    os.mkfifo(home / "pipe")
    with open(home / "hollow", "wb") as hollow:
        hollow.truncate(1 << 40)

    made = rota.cli("backup", "all.tar.gz")
    other.cli("restore", rota.workspace / "all.tar.gz")

    back = other.home.user_home("alice")
    assert sorted(path.name for path in back.iterdir()) == ["file", "folder", "one", "two"]
    assert ((back / "file").readlink(), (back / "folder").readlink()) == (private, rota.user_home)
    assert (back / "two").read_text() == "twice hers" and (back / "two").samefile(back / "one")
    assert "hard link to a file elsewhere" in made.stderr and "nearly all holes" in made.stderr
    shared = rota.folder / "shared"
    shared.mkdir()
    (shared / "out").symlink_to(rota.user_home)
    rota.cli("share", shared, "alice")
    for folder in (home, home / "folder", shared, shared / "out"):
        with pytest.raises(Refused, match=r"A Member can reach|would hold this one"):
            rota.api.back_up(str(folder))


@pytest.mark.parametrize("swapped", [False, True])
def test_a_folder_that_goes_or_becomes_a_link_while_it_is_read_stops_nothing(tmp_path, swapped):
    tree, elsewhere = tmp_path.resolve() / "tree", tmp_path.resolve() / "elsewhere"
    for folder in (tree / "build", elsewhere):
        folder.mkdir(parents=True)
        (folder / "file").touch()
    turns, file = itertools.count(), io.BytesIO()

    def meddle():
        if next(turns) == 2:  # `build` is listed, and its file is not yet read
            shutil.rmtree(tree / "build")
            if swapped:
                (tree / "build").symlink_to(elsewhere)

    with archive.writing(file, tmp_path / "scratch", meddle) as writer:
        writer.add(tree, "tree", trusted=False)

    with tarfile.open(fileobj=io.BytesIO(file.getvalue())) as tar:
        assert tar.getnames() == ["tree", "tree/build"] and bool(writer.left_out) == swapped


def test_a_backup_overwrites_nothing_and_a_bad_one_changes_nothing(rota):
    rota.add("job", notify="Hello")
    made, whole = rota.json("backup", "copy.db"), Path(rota.json("backup", rota.user_home)["path"])
    copy = rota.workspace / "copy.db"

    assert (
        made == {"path": str(copy), "bytes": copy.stat().st_size, "left_out": [], "key": None}
        and whole.parent == rota.user_home
    )
    with closing(sqlite3.connect(copy)) as store:
        assert store.execute("SELECT name FROM automations").fetchall() == [("job",)]
    assert "is left as it is" in rota.cli("backup", "copy.db", code=1).stderr
    assert "No such file" in rota.cli("backup", "nowhere/copy.db", code=1).stderr
    with pytest.raises(Forbidden, match="Only a person"):
        Client(rota.home, as_agent=True).back_up(str(rota.workspace))
    rota.add("later", notify="x")
    rota.stop()

    def tar_of(*entries):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as tar:
            for name, link in entries:
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
                tar.addfile(entry)
        return file.getvalue()

    sound, before = whole.read_bytes(), rota.home.store.read_bytes()
    for content in (
        b"",
        sound[:-20],
        sound[:-8] + bytes(8),
        copy.read_bytes()[:5000],
        tar_of(("notes", None)),
        tar_of((f"{rota.workspace}/escaped", None)),
        tar_of(("out", str(rota.workspace)), ("out/escaped", None)),
    ):
        (rota.workspace / "bad").write_bytes(content)
        assert "Nothing was changed" in rota.cli("restore", "bad", code=1).stderr
    assert rota.home.store.read_bytes() == before and not (rota.workspace / "escaped").exists()
    assert not (rota.home.replaced.exists() or rota.home.unpacked.exists())

    token = rota.token
    rota.cli("restore", copy)
    assert [each["name"] for each in rota.start().api.all_automations()] == ["job"] and rota.token == token


def test_a_restore_that_is_cut_short_anywhere_starts_no_daemon_and_can_be_run_again(rota, monkeypatch):
    rota.api.set_secret("KEY", "open sesame")
    rota.add_enabled("job", command="echo $KEY | rev", secrets=["KEY"], every="1h")
    file, run = Path(rota.api.back_up()["path"]), rota.runs("job")[0]
    rota.api.pause("job")
    rota.stop()
    rename = Path.rename
    monkeypatch.setattr(os, "sync", lambda: None)

    def restore(moves):
        """False if it was interrupted after that many."""
        left = iter(range(moves))

        def move(source, target):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "rename", move)
            return app.restore(rota.home, file, None, False, False).carried
        return False

    assert not restore(1)
    assert "was cut short" in rota.cli("up", code=1).stderr
    for moves in itertools.count():
        assert restore(100)
        if restore(moves):
            break

    assert moves >= 4 and not rota.start().show("job")["enabled"]
    assert "emases nepo" in rota.log(run) and rota.run("job")["output"] == "emases nepo"
