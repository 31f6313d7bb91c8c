"""Which addresses may be reached. Nothing here touches the network."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from socket import AF_INET, AF_INET6
from typing import Self
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not on the internet, although some versions of Python call them global. The last is Azure's metadata service.
_RESERVED = (IPv4Network("192.0.0.0/24"), IPv6Network("3fff::/20"), IPv4Network("168.63.129.16/32"))


class FetchError(Exception):
    """Its message names the cause, for a person or a model."""


def _unwrapped(address: Address) -> Address:
    """Some forms of IPv6 lead to an IPv4 address, so they are as public as it is."""
    if isinstance(address, IPv4Address):
        return address
    translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
    return address.ipv4_mapped or address.sixtofour or translated or address


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _RESERVED)


def own_addresses() -> frozenset[Address]:
    """A firewall guards a machine's public address from the internet, but not from the machine itself."""
    import psutil

    found = (each for interface in psutil.net_if_addrs().values() for each in interface)
    return frozenset(ip_address(each.address.partition("%")[0]) for each in found if each.family in (AF_INET, AF_INET6))


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")


@dataclass(frozen=True)
class _Opening:
    """One entry of `fetch_allow`."""

    place: str | IPv4Network | IPv6Network
    port: int | None = None

    @classmethod
    def read(cls, entry: str) -> Self:
        ported = re.fullmatch(r"([^:]+|\[.+\]):(\d{1,5})", entry)
        host, port = (ported[1], int(ported[2])) if ported else (entry, None)
        if port is None or 0 < port < 65536:
            with contextlib.suppress(ValueError):
                return cls(ip_network(host.strip("[]"), strict=False), port)
            with contextlib.suppress(UnicodeError):
                if re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
                    return cls(_plain(host.encode("idna").decode()), port)
        raise FetchError(
            f"fetch_allow holds {entry!r}. Give a host name, an address or a CIDR range, "
            "with or without a port, and with no scheme or wildcard."
        )

    def lets(self, host: str, address: Address, port: int) -> bool:
        named = _plain(host) == self.place if isinstance(self.place, str) else address in self.place
        return named and self.port in (None, port)


@dataclass(frozen=True)
class Guard:
    """Lets public addresses pass, but for this machine's `own`, and the others that `fetch_allow` names."""

    openings: tuple[_Opening, ...] = ()
    own: frozenset[Address] = frozenset()

    @classmethod
    def read(cls, setting: str, own: frozenset[Address] = frozenset()) -> Self:
        try:
            entries = json.loads(setting or "[]")
        except ValueError:
            entries = None
        if not isinstance(entries, list):
            raise FetchError(f'fetch_allow must be a list, like ["wiki.lan", "10.1.0.0/16"], not {setting!r}.')
        return cls(tuple(_Opening.read(str(entry).strip()) for entry in entries), own)

    def opened_to(self, url: str | None) -> Self:
        """With that server's port as one more exception. A URL that cannot be read opens nothing."""
        with contextlib.suppress(ValueError, FetchError):
            if (parts := urlsplit(url or "")).hostname:
                port = parts.port or (443 if parts.scheme == "https" else 80)
                return replace(self, openings=(*self.openings, replace(_Opening.read(parts.hostname), port=port)))
        return self

    def permitted(self, host: str, answers: Sequence[str], port: int) -> list[str]:
        """Those of the host's addresses that may be reached. It raises if there is none."""
        passed = [answer for answer in answers if self.is_outside(answer) or self._is_opened(host, answer, port)]
        if not passed:
            subject = host if host in answers else f"{host} leads to {', '.join(answers)}, which"
            what = "this machine's own" if is_public(ip_address(answers[0])) else "not a public"
            entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            raise FetchError(
                f"Refused: {subject} is {what} address. An admin can add {entry} to Rota's fetch_allow setting."
            )
        return passed

    def is_outside(self, answer: str) -> bool:
        address = _unwrapped(ip_address(answer))
        return is_public(address) and address not in self.own

    def _is_opened(self, host: str, answer: str, port: int) -> bool:
        address = ip_address(answer)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(opening.lets(host, address, port) for opening in self.openings)
