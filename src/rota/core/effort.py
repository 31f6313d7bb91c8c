"""Work that a user's text directs, on the daemon's one thread. Core has no clock, so its caller lends it the timer."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Timer = Callable[[], AbstractContextManager[object]]  # raises TooCostly inside a block that takes too long


class TooCostly(Exception):
    """No ValueError, which celpy would turn into a value that `||` and `exists` pass over."""
