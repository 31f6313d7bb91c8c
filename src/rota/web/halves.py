"""A browser's session in two halves, each of which is useless alone.

A browser sends a cookie to every port of its host, and on loopback those are other people's servers too. So the cookie
holds one half there. A service worker, which belongs to our port alone, adds the other to each request.
"""

import hashlib
import operator
import secrets

from starlette.requests import Request

from rota.core.origin import is_loopback

_NONCE_BYTES = 16


def are_needed(request: Request) -> bool:
    """Only browsers send this header. A script's cookies go nowhere but where it takes them."""
    return "sec-fetch-site" in request.headers and is_loopback(request.headers["host"])


def cookie_name(whole: str, request: Request) -> str:
    """Each port has its own worker, and so its own half."""
    return f"{whole}_{request.headers.get('host', '').rpartition(':')[2].strip(']')}"


def kept_key(request: Request) -> str:
    """The one that the browser's worker has. No other site can send this header."""
    return request.headers.get("rota-session-key", "")


def key_of(request: Request) -> str:
    return kept_key(request) or request.query_params.get("session_key", "")


def new_key() -> str:
    return secrets.token_hex(32)


def _mixed(content: bytes, key: str, nonce: bytes) -> bytes:
    """Its own inverse. The nonce lets one key serve a browser's later sessions too."""
    return bytes(map(operator.xor, content, hashlib.shake_256(nonce + key.encode()).digest(len(content))))


def half_of(session: str, key: str) -> str:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return (nonce + _mixed(session.encode(), key, nonce)).hex()


def joined(half: str, key: str) -> str:
    try:
        content = bytes.fromhex(half)
        return _mixed(content[_NONCE_BYTES:], key, content[:_NONCE_BYTES]).decode()
    except ValueError:
        return ""
