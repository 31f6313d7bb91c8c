"""Secrets and destination URLs, encrypted in the store and open only in the daemon's memory."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rota.core import limits
from rota.core.errors import Refused
from rota.core.redact import Redactor
from rota.home import Home, write_private
from rota.store import sealed
from rota.store.database import Database
from rota.store.sealed import Kind

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_SHORTEST_LINE = 12


@dataclass(frozen=True)
class Entry:
    label: str | None
    updated_at: str
    value: str | None  # None if the key does not open it


class Vault:
    """One person's. Were another's values hidden in their output too, echoing a guess would confirm it."""

    def __init__(self, home: Home, db: Database, owner: int) -> None:
        self._key, self._db, self._owner = home.secret_key, db, owner
        self._opened: tuple[dict[tuple[str, str], Entry], Redactor] | None = None

    def entries(self, kind: Kind) -> dict[str, Entry]:
        if any(entry.value is None and key[0] != "retired" for key, entry in self._open()[0].items()):
            self._opened = None  # the right key may have been put back
        return {name: entry for (its_kind, name), entry in self._open()[0].items() if its_kind == kind}

    @property
    def redactor(self) -> Redactor:
        """Hides every value that they stored, whichever automation it was meant for."""
        return self._open()[1]

    def put(self, kind: Kind, name: str, value: str, now: str, label: str | None = None) -> None:
        cipher = cipher_of(self._key)
        if kind == "secret" and (old := self.entries(kind).get(name)) and old.value not in (None, value):
            self.retire(name, now)
        sealed.put(self._db, self._owner, kind, name, label, cipher.encrypt(value.encode()), now)
        self._opened = None

    def retire(self, name: str, now: str) -> None:
        """No run gets the value any more, and it stays hidden: runs that began before may still hand it on."""
        sealed.retire(self._db, self._owner, name, now, limits.RETIRED_SECRETS)
        self._opened = None

    def remove(self, kind: Kind, name: str) -> None:
        sealed.remove(self._db, self._owner, kind, name)
        self._opened = None

    def _open(self) -> tuple[dict[tuple[str, str], Entry], Redactor]:
        if self._opened is None:
            rows = sealed.of_owner(self._db, self._owner)
            entries = {
                (row["kind"], row["name"]): Entry(row["label"], row["updated_at"], self._decrypt(row["value"]))
                for row in rows
            }
            values = [entry.value for entry in entries.values() if entry.value]
            # A tool such as grep shows a long secret a line at a time.
            lines = [
                line.strip() for value in values for line in value.splitlines() if len(line.strip()) >= _SHORTEST_LINE
            ]
            self._opened = entries, Redactor(values + lines)
        return self._opened

    def _decrypt(self, token: bytes) -> str | None:
        from cryptography.fernet import InvalidToken

        try:
            return cipher_of(self._key).decrypt(token).decode() if self._key.exists() else None
        except (InvalidToken, ValueError, Refused):
            return None


def cipher_of(key: Path) -> "Fernet":
    """Makes the key, if there is none."""
    from cryptography.fernet import Fernet

    if not key.exists():
        write_private(key, Fernet.generate_key())
    try:
        return Fernet(key.read_bytes())
    except ValueError:
        raise Refused(f"{key} is damaged. Put the right key back, or move it away to start anew.") from None


class Vaults:
    def __init__(self, home: Home, db: Database) -> None:
        self.of = cache(partial(Vault, home, db))
