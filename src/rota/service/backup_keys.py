"""A backup leaves the key out, so that the file alone gives no secret away. A restore has to find it again."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from rota.core.errors import Refused
from rota.home import Home, write_private
from rota.service.vault import cipher_of
from rota.store import sealed

SEALED_TOKEN = "token.sealed"


def seal_token(home: Home, copy: Path) -> None:
    write_private(copy, cipher_of(home.secret_key).encrypt(home.token.read_bytes()))


def _key_in(file: Path) -> bytes:
    return file.read_bytes().strip() if file.exists() else b""


def _opens(key: bytes, values: Iterable[bytes]) -> bytes | None:
    """The first of the values that it opens."""
    for value in values:
        with contextlib.suppress(InvalidToken, ValueError):
            return Fernet(key).decrypt(value)
    return None


def locked(store: Path, key_file: Path) -> list[str]:
    """Names what that key does not open."""
    key = _key_in(key_file)
    return [name for name, value in sealed.in_copy(store) if _opens(key, [value]) is None]


def put_back(staged: Home, home: Home, given: Path | None, *, without_secrets: bool) -> bytes | None:
    """Gives the unpacked backup its key. Returns the owner's token in it, if that can be opened."""
    secrets = [value for _, value in sealed.in_copy(staged.store)]
    file = staged.root / SEALED_TOKEN
    token = [file.read_bytes()] if file.exists() else []
    file.unlink(missing_ok=True)
    for place in [given] if given else [staged.secret_key, home.secret_key]:
        if _opens(key := _key_in(place), token + secrets):
            if key == _key_in(home.secret_key):
                staged.secret_key.unlink(missing_ok=True)
            else:
                write_private(staged.secret_key, key)
            return _opens(key, token)
    if given and (token or secrets):
        raise Refused(f"{given} is not the key of this backup. Nothing was changed.")
    if secrets and not without_secrets:
        raise Refused(
            "The backup's secrets and destinations need `secret.key` from the home that it was made in. Give that "
            "with --key FILE, or go on with --without-secrets and set them again. Nothing was changed."
        )
    return None
