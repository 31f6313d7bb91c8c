"""The timer that ends an expression, or a check against a schema, that takes too long."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from rota.core import limits
from rota.core.effort import TooCostly


def _interrupt(*_: object) -> None:
    raise TooCostly(f"it takes too long; the limit is {limits.EVALUATION_TIME.total_seconds():g} seconds")


@contextmanager
def cpu_timer() -> Iterator[None]:
    """Only a signal gets into a regular expression. It counts CPU time, so a busy machine changes nothing."""
    signal.signal(signal.SIGPROF, _interrupt)
    signal.setitimer(signal.ITIMER_PROF, limits.EVALUATION_TIME.total_seconds(), 0.1)  # again, if a library swallows it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
