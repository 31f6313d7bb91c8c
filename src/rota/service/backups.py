"""A backup of the whole home in one file. `restoring` puts one back."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from rota import archive
from rota.core.daemon_views import Backup
from rota.core.errors import Invalid, Refused, StoreFailure, Unavailable
from rota.home import Home, open_private
from rota.service import access, backup_keys, bounds, upkeep
from rota.service.context import Context
from rota.store import opening, restored, since_backup

_STORE_ALONE = (".db", ".sqlite", ".sqlite3")
_MOST_NAMED = 100  # of the files that were left out


async def back_up(ctx: Context, path: str | None, with_key: bool) -> Backup:
    target = Path(path) if path else ctx.home.backups
    if not target.is_absolute():
        raise Invalid.field("path", f"{path!r} is not a full path")
    if path:  # it holds what agents are kept from
        access.require_person(ctx, "choose where a backup goes")

    def go_on() -> None:
        if ctx.bells.closing:
            raise Unavailable("The daemon is stopping, so no backup was made.")

    try:
        ctx.home.backups.mkdir(mode=0o700, exist_ok=True)
        if target.is_dir():
            target /= f"rota-{ctx.stamp().replace(':', '')}.tar.gz"
        if with_key and target.suffix in _STORE_ALONE:
            raise Invalid.field("with_key", "a copy of the store alone has no place for the key")
        _require_fit(ctx, target)
        await upkeep.check(ctx)
        with contextlib.suppress(StoreFailure), ctx.db.transaction():  # a full disk must not stop a backup to another
            since_backup.note_backup(ctx.db)
        left_out = await asyncio.to_thread(_write, ctx, target, with_key, go_on)
        if more := left_out[_MOST_NAMED:]:
            left_out[_MOST_NAMED:] = [f"and {len(more):,} more"]
        key = str(ctx.home.secret_key) if not with_key and ctx.home.secret_key.exists() else None
        return {"path": str(target), "bytes": target.stat().st_size, "left_out": left_out, "key": key}
    except OSError as error:
        raise Refused(f"Cannot back up to {target}: {cause_of(error)}.") from None


def cause_of(error: OSError) -> str:
    return f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"


def _require_fit(ctx: Context, target: Path) -> None:
    """A Member's runs have the daemon's account, so a file's mode does not keep them out."""
    if os.path.lexists(target):
        raise Refused(f"{target} exists, and is left as it is. Choose another name.")
    folder = target.parent.resolve()
    if folder.is_relative_to(ctx.home.root) and not folder.is_relative_to(ctx.home.backups):
        raise Refused(f"The next backup would hold this one. Choose {ctx.home.backups}, or a folder outside the home.")
    if any(bounds.is_open_to_members(ctx, str(above.resolve() / "-")) for above in target.parents):
        raise Refused(f"A Member can reach {target.parent}, and a backup holds everyone's things. Choose another.")


def _write(ctx: Context, target: Path, with_key: bool, go_on: Callable[[], None]) -> list[str]:
    """The store is copied first, so that the files and keys that it speaks of are all there."""
    home = ctx.home
    with tempfile.TemporaryDirectory(prefix=".rota-", dir=target.parent.resolve()) as name:
        draft = store = Path(name, home.store.name)
        opening.back_up(home.store, store)
        restored.mark(store, restored.Origin(ctx.stamp(), str(home.root)))
        left_out = [f"{each}: the key does not open it" for each in backup_keys.locked(store, home.secret_key)]
        if target.suffix not in _STORE_ALONE:
            draft = Path(name, "whole")
            with open(draft, "wb", opener=open_private) as file:
                with archive.writing(file, Path(name), go_on) as writer:
                    writer.add(store, home.store.name)
                    backup_keys.seal_token(home, token := Path(name, backup_keys.SEALED_TOKEN))
                    writer.add(token, token.name)
                    if with_key:
                        writer.add(home.secret_key.resolve(), home.secret_key.name)
                    _add_files(writer, home, ctx.settings.cache_dir)
                file.flush()
                os.fsync(file.fileno())
            left_out += writer.left_out
        draft.rename(target)
    return left_out


def _add_files(writer: archive.Writer, home: Home, cache: Path) -> None:
    """A link at the top of the home is the owner's own, such as a config.toml from their dotfiles."""
    for top in contents(home):
        path = top.resolve()
        if top in (*store_files(home), home.secret_key, home.token) or path == cache.resolve():
            continue
        if top in (home.users, home.drafts, home.runs, home.worktrees):
            for each in sorted(path.iterdir()):
                writer.add(each, f"{top.name}/{each.name}", trusted=False)
        else:
            writer.add(path, top.name)


def store_files(home: Home) -> list[Path]:
    return [Path(f"{home.store}{end}") for end in ("", "-wal", "-shm", "-journal")]


def contents(home: Home) -> list[Path]:
    """All but what belongs to a running daemon or worker, the backups, and what restores replaced."""
    passing = (home.lock, home.keepers_lock, home.address, home.socket, home.daemon_log, home.spare, home.workers)
    found = (path for path in home.root.iterdir() if not path.name.startswith("."))
    return sorted(path for path in found if path not in (*passing, home.backups, home.replaced))
