"""A browser's session in two halves, each of which is useless alone.

A browser sends a cookie to every port of its host, and on loopback those are other people's servers too. So the cookie
holds one half there. A service worker, which belongs to our port alone, adds the other to each request.
"""

import operator
import secrets

from starlette.requests import Request

from rota.core.origin import is_loopback


def are_needed(request: Request) -> bool:
    """Only browsers send this header. A script's cookies go nowhere but where it takes them."""
    return "sec-fetch-site" in request.headers and is_loopback(request.headers["host"])


def cookie_name(whole: str, request: Request) -> str:
    """Each port has its own worker, and so its own half."""
    return f"{whole}_{request.headers.get('host', '').rpartition(':')[2].strip(']')}"


def key_of(request: Request) -> str:
    return request.headers.get("rota-session-key") or request.query_params.get("session_key", "")


def _mixed(one: bytes, other: bytes) -> bytes:
    return bytes(map(operator.xor, one, other))


def split(session: str) -> tuple[str, str]:
    """The cookie's half, and the key."""
    key = secrets.token_bytes(len(session))
    return _mixed(session.encode(), key).hex(), key.hex()


def joined(half: str, key: str) -> str:
    try:
        return _mixed(bytes.fromhex(half), bytes.fromhex(key)).decode()
    except ValueError:
        return ""
