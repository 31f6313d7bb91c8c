"""Putting a backup in place, while the daemon is down. `resuming` takes over at the next start."""

import json
import os
import shutil
import sqlite3
import tarfile
import zlib
from gzip import BadGzipFile
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from rota import archive
from rota.core.errors import Refused, StoreFailure
from rota.home import Home, write_private
from rota.service import backup_keys
from rota.service.backups import cause_of, contents, store_files
from rota.store import opening, restored, since_backup


class Choices(NamedTuple):
    key: Path | None
    without_secrets: bool
    keep_access: bool


class Restored(NamedTuple):
    aside: Path | None  # where the old things went
    carried: bool  # the store that it replaced knew what was revoked, spent and delivered since
    locked: list[str]  # the secrets that the key does not open


def restore(home: Home, backup: Path, stamp: str, choices: Choices) -> Restored:
    """The caller holds the home's lock. Only a sound backup changes anything."""
    if home.restoring.exists():
        _swap(home)
    shutil.rmtree(home.unpacked, ignore_errors=True)
    staged, aside = Home(home.unpacked), home.replaced / stamp.replace(":", "")
    try:
        staged.create()
        store_alone = _unpack(backup, staged)
        restored.mark(staged.store, restored.Origin(stamp, str(home.root)))  # a copy made by hand has no mark
        token = backup_keys.put_back(staged, home, choices.key, without_secrets=choices.without_secrets)
        carried = since_backup.carry(staged.store, home.store, vouched=choices.keep_access)
        if token and choices.keep_access and not carried:
            write_private(staged.token, token)
        locked = backup_keys.locked(staged.store, (staged if staged.secret_key.exists() else home).secret_key)
        new = [home.root / path.name for path in contents(staged)] + store_files(home)
        keys = (home.secret_key, home.token)  # these stay unless there are new ones
        old = [path.name for path in contents(home) if path in new or not (store_alone or path in keys)]
        os.sync()
        write_private(home.restoring, json.dumps([aside.name, old]).encode())
    except (tarfile.TarError, BadGzipFile, EOFError, zlib.error, sqlite3.Error, StoreFailure):
        raise Refused(f"{backup} is damaged, from a newer Rota, or no backup. Nothing was changed.") from None
    except OSError as error:
        raise Refused(f"Cannot unpack {backup}: {cause_of(error)}. Nothing was changed.") from None
    finally:
        if not home.restoring.exists():
            shutil.rmtree(home.unpacked, ignore_errors=True)
    _swap(home)
    return Restored(aside if old else None, carried, locked)


def _unpack(backup: Path, staged: Home) -> bool:
    """True if it is a store alone."""
    with open(backup, "rb") as file:
        if store_alone := file.peek().startswith(b"SQLite format 3\0"):
            opening.back_up(backup.resolve(), staged.store)
        else:
            archive.unpack(file, staged.root)
    opening.check(staged.store)
    opening.open_store(staged.store, ZoneInfo("UTC")).close()
    return store_alone


def _swap(home: Home) -> None:
    """Goes on from wherever it was cut short. Until it is through, no daemon starts."""
    folder, old = json.loads(home.restoring.read_bytes())
    aside = home.replaced / folder
    try:
        for name in old:
            aside.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not os.path.lexists(aside / name):
                (home.root / name).rename(aside / name)
        for path in contents(Home(home.unpacked)):
            path.rename(home.root / path.name)
    except OSError as error:
        raise Refused(f"The restore stopped halfway: {cause_of(error)}. Mend that, and run it again.") from None
    os.sync()
    home.restoring.unlink()
    shutil.rmtree(home.unpacked)
