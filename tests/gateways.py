"""Fixtures: two daemons that a module's tests share."""

import signal

import pytest
from harness import Rota

from rota.client.machines import MachinesClient
from rota.testing import ScriptedModel


@pytest.fixture(scope="module")
def shared_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def daemons(tmp_path_factory, shared_model, cache_dir, forker):
    """Not yet started."""
    both = [
        Rota(tmp_path_factory.mktemp(name).resolve(), shared_model, cache_dir, forker) for name in ("gateway", "box")
    ]
    yield both
    for rota in both:
        rota.stop()
    for rota in both:
        assert "Traceback" not in rota.errors(), rota.errors()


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
