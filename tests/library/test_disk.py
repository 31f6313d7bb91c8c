"""The guarded disk, against links and special files that the test plants."""

import os
import threading

import pytest

from rota.disk import GUARDED, PLAIN, NotPlain
from rota.home import write_private


@pytest.fixture
def folders(tmp_path):
    inside, outside = tmp_path.resolve() / "inside", tmp_path.resolve() / "outside"
    GUARDED.write(inside / "a/note", b"mine")
    GUARDED.write(outside / "note", b"private")
    return inside, outside


def test_only_plain_files_are_read(folders):
    inside, outside = folders
    (inside / "file").symlink_to(outside / "note")
    (inside / "folder").symlink_to(outside)
    os.link(outside / "note", inside / "hard")
    os.mkfifo(inside / "pipe")
    assert GUARDED.read(inside / "a/note") == b"mine"
    for name in ("file", "folder/note", "hard", "pipe", "a", "../outside/note"):
        with pytest.raises(NotPlain):
            GUARDED.read(f"{inside}/{name}")
    assert [name for name, _ in GUARDED.walk(inside)] == ["file", "folder", "hard", "pipe", "a/note"]
    assert list(GUARDED.walk(inside / "folder")) == []
    assert [PLAIN.read(inside / name) for name in ("file", "folder/note", "hard")] == [b"private"] * 3


def test_nothing_is_written_or_removed_through_a_link(folders):
    inside, outside = folders
    (inside / "file").symlink_to(outside / "note")
    (inside / "a/folder").symlink_to(outside)
    os.link(outside / "note", inside / "hard")
    GUARDED.write(inside / "file", b"new")
    GUARDED.write(inside / "hard", b"new")
    with pytest.raises(NotPlain, match="'folder' is a link"):
        GUARDED.write(inside / "a/folder/more/note", b"new")
    with pytest.raises(NotPlain):
        GUARDED.remove(inside / "a/folder/note")
    GUARDED.remove(inside / "a")
    assert {path.name: path.read_bytes() for path in inside.iterdir()} == {"file": b"new", "hard": b"new"}
    assert {path.name: path.read_bytes() for path in outside.iterdir()} == {"note": b"private"}


def test_a_folder_that_keeps_turning_into_a_link_is_never_followed(folders):
    inside, outside = folders
    (inside / "link").symlink_to(outside)
    stop, seen = threading.Event(), []

    def swap():
        while not stop.is_set():
            for old, new in (("a", "aside"), ("link", "a"), ("a", "link"), ("aside", "a")):
                os.rename(inside / old, inside / new)

    (swapper := threading.Thread(target=swap)).start()
    try:
        while seen.count(b"mine") < 30 or seen.count(NotPlain) < 30:
            try:
                seen.append(GUARDED.read(inside / "a/note"))
            except OSError as error:
                seen.append(type(error))
    finally:
        stop.set()
        swapper.join()
    assert b"private" not in seen


def test_a_private_file_that_cannot_be_written_leaves_no_draft(tmp_path):
    (taken := tmp_path / "taken").mkdir()

    with pytest.raises(IsADirectoryError):
        write_private(taken, b"a token")

    assert list(tmp_path.iterdir()) == [taken]
