import contextlib
import signal

import pytest


@pytest.fixture
def box(unregistered_box, gateway):
    """A second daemon, registered on the gateway as `box`. `stalled()` holds its process still."""
    box = unregistered_box
    gateway.machines.add("box", box.url, box.token)

    @contextlib.contextmanager
    def stalled():
        box.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            box.process.send_signal(signal.SIGCONT)

    box.stalled = stalled
    return box
