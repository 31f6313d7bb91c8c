"""Holds the courier's process to public addresses while it sends for a Member.

Apprise has over a hundred services, whose URLs can name hosts, files and programs, and any server can redirect. So the
check is not on the URL, but on what the interpreter is about to do.
"""

import mimetypes
import os
import socket
import ssl
import sys
import zoneinfo
from ipaddress import ip_address
from typing import Any

from rota.runners.addresses import FetchError, Guard, own_addresses

# These reach this machine's desktop, log or devices, most through C, which the interpreter does not see.
_LOCAL_SERVICES = {"blink1", "dbus", "glib", "gnome", "macosx", "swiftdialog", "syslog", "windows"}
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
_PROGRAMS = {"subprocess.Popen", "os.exec", "os.posix_spawn", "os.system", "os.fork"}


def is_local(service: object) -> bool:
    return type(service).__module__.split(".")[2] in _LOCAL_SERVICES


class Fence:
    def __init__(self, allowed: str) -> None:
        """`allowed` is the `fetch_allow` setting, as JSON. There is no way to take a fence down."""
        self._guard = Guard.read(allowed, own_addresses())
        self._passed: set[tuple[str, int]] = set()  # what the allowed names led to
        self.refusal: str | None = None  # Apprise hides the cause of an error
        certificates = ssl.get_default_verify_paths()
        data = [*mimetypes.knownfiles, *zoneinfo.TZPATH, certificates.cafile, certificates.capath]
        self._readable = [os.path.realpath(path) + "/" for path in (*sys.path, *data) if path]
        sys.dont_write_bytecode = True
        # A proxy would look the host up itself, and some services fall back on credentials in variables.
        kept = {name: os.environ[name] for name in _CERTIFICATES if name in os.environ}
        os.environ.clear()
        os.environ.update(kept, no_proxy="*", NETRC="/nonexistent")
        self._resolve, socket.getaddrinfo = socket.getaddrinfo, self._resolve_guarded
        sys.addaudithook(self._audit)

    def _refuse(self, why: str) -> PermissionError:
        self.refusal = why
        return PermissionError(why)

    def _permitted(self, host: str, addresses: list[str], port: int) -> list[str]:
        try:
            return list(self._guard.permitted(host, addresses, port))
        except FetchError as error:
            raise self._refuse(str(error)) from None

    def _resolve_guarded(self, host: Any, *arguments: Any, **options: Any) -> list[Any]:
        answers = self._resolve(host, *arguments, **options)
        port = int(answers[0][4][1])
        passed = self._permitted(str(host), list(dict.fromkeys(str(answer[4][0]) for answer in answers)), port)
        self._passed.update((address, port) for address in passed)
        return [answer for answer in answers if answer[4][0] in passed]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and arguments[1] is not None:
            self._check_address(*arguments)
        elif event in _PROGRAMS:
            raise self._refuse("Refused: a Member's destination cannot start a program.")
        elif event == "open" and not isinstance(arguments[0], int):
            path, writes = os.path.realpath(os.fsdecode(arguments[0])) + "/", arguments[2] & os.O_ACCMODE
            if writes or not path.startswith(tuple(self._readable)):
                raise self._refuse("Refused: a Member's destination cannot use a file of this machine.")

    def _check_address(self, connection: socket.socket, address: Any) -> None:
        if connection.family not in (socket.AF_INET, socket.AF_INET6):
            raise self._refuse("Refused: a Member's destination cannot use a socket of this machine.")
        try:
            host = str(ip_address(address[0]))
        except ValueError:  # the name was looked up in C, and a second answer could differ
            raise self._refuse(f"Refused: this service needs an address in place of {address[0]}.") from None
        if (host, address[1]) not in self._passed:
            self._permitted(host, [host], address[1])
