"""Fixtures: two daemons that a module's tests share."""

import signal

import pytest

from rota.client.machines import MachinesClient


@pytest.fixture(scope="module")
def daemons(homes):
    return homes(), homes()


def _running(rota):
    return rota if rota.process else rota.start()


@pytest.fixture
def gateway(daemons):
    """Each test finds no machine registered."""
    gateway = _running(daemons[0])
    gateway.machines = MachinesClient(gateway.api)
    for machine in gateway.machines.listed():
        gateway.machines.remove(machine["name"])
    return gateway


@pytest.fixture
def unregistered_box(daemons):
    """The second daemon. A test may leave it stopped, or held still."""
    box = _running(daemons[1])
    yield box
    if box.process:
        box.process.send_signal(signal.SIGCONT)
