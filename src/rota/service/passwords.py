"""Hashing and checking passwords, and the limits on guessing them."""

import asyncio
import ipaddress
import math
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rota.core import limits
from rota.core.errors import Invalid, TooMany
from rota.core.rate import Rate
from rota.service.context import Context
from rota.store import users
from rota.store.database import Row

T = TypeVar("T")


def _encoded(password: str) -> bytes:
    """The same bytes, however a keyboard composes an accent."""
    return unicodedata.normalize("NFKC", password).encode()


def _hash(password: str) -> str:
    import argon2

    return argon2.PasswordHasher().hash(_encoded(password))


def _matches(hashed: str | None, password: str) -> bool:
    import argon2

    if not hashed:
        _hash(password)  # so that a name that is unknown takes as long
        return False
    try:
        return argon2.PasswordHasher().verify(hashed, _encoded(password))
    except argon2.exceptions.VerifyMismatchError:
        return False


def network_of(address: str) -> str:
    """One subscriber has a whole /64 of IPv6."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        return str(ip.ipv4_mapped or ipaddress.IPv6Network((int(ip), 64), strict=False))
    return address


class Passwords:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "passwords")  # each hash takes 64 MiB
        self._waiting = 0
        self._by_pair = Rate(limits.SIGN_IN_TRIES, limits.SIGN_IN_PAUSE)
        self._by_address = Rate(limits.SIGN_IN_TRIES_AN_ADDRESS, limits.SIGN_IN_PAUSE)
        self._by_name = Rate(limits.SIGN_IN_TRIES_A_NAME, limits.SIGN_IN_PAUSE)

    def _require_room(self) -> None:
        if self._waiting >= limits.SIGN_INS_AT_ONCE:
            raise TooMany.for_now("Too many people are signing in at once.", 5)

    async def _compute(self, work: Callable[[], T]) -> T:
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._waiting -= 1

    async def hash(self, password: str, name: str) -> str:
        """Of a new password for this user."""
        if len(password) < limits.SHORTEST_PASSWORD:
            raise Invalid.field("password", f"is too short; the least is {limits.SHORTEST_PASSWORD} characters")
        if len(set(password)) < 4 or password.lower() == name.lower():
            raise Invalid.field("password", "is too easy to guess")
        self._require_room()
        return await self._compute(lambda: _hash(password))

    async def check(self, ctx: Context, name: str, user: Row | None, password: str, address: str) -> bool:
        """A try is counted before it is judged, so that many at once gain nothing."""
        network, now, name = network_of(address), ctx.now(), name.lower()
        counted = [(self._by_pair, f"{network} {name}")]
        # Where a person has signed in before, only their own name's misses there count: no stranger locks them out.
        if not (user and users.is_known_at(ctx.db, user["id"], network)):
            counted += [(self._by_address, network), (self._by_name, name)]
        if wait := max(allowance.wait(key, now) for allowance, key in counted):
            raise TooMany.for_now("There have been too many wrong passwords.", math.ceil(wait.total_seconds()))
        self._require_room()
        for allowance, key in counted:
            allowance.take(key, now)
        hashed = user["password"] if user and not user["disabled_at"] else None
        if not await self._compute(lambda: _matches(hashed, password)):
            return False
        for allowance, key in counted:
            allowance.give_back(key)
        assert user
        now_is = users.get(ctx.db, user["id"])  # it may have been reset or disabled meanwhile
        return now_is["password"] == hashed and not now_is["disabled_at"]
