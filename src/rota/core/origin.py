"""Which requests over TCP are meant for this server. A web page elsewhere must not reach it through a browser."""

import contextlib
import ipaddress
from collections.abc import Collection, Sequence

from rota.core.errors import Forbidden

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def _is_among(host: str, names: Collection[str]) -> bool:
    """Any port is fine, so that an SSH tunnel works."""
    name, colon, port = host.rpartition(":")
    return host in names or bool(colon and port.isdigit() and name in names)


def is_loopback(host: str) -> bool:
    return _is_among(host.lower(), LOOPBACK)


def check_origin(host: str, origin: str | None, allowed_hosts: Collection[str]) -> None:
    """The Host check stops DNS rebinding."""
    host = host.lower()
    if not _is_among(host, {*LOOPBACK, *(allowed.lower() for allowed in allowed_hosts)}):
        raise Forbidden("This Host is not served. If it is meant, set `public_url` or `allowed_hosts` in the settings.")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Forbidden("Requests from another site's pages are refused.")


def client_address(peer: str | None, forwarded_for: Sequence[str], proxied: bool) -> str:
    """A proxy adds the address that it saw to the end of X-Forwarded-For; the client may have made up the rest."""
    if proxied and forwarded_for:
        with contextlib.suppress(ValueError):
            return str(ipaddress.ip_address(forwarded_for[-1].rpartition(",")[2].strip().partition("%")[0]))
    return peer or LOOPBACK[0]
