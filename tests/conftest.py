import contextlib
import gc
import os
import signal
import sys
from collections import Counter

import hypothesis
import pytest
from forking import Forker
from harness import Rota
from receivers import Webhook

from rota.runners.runtime import Runtime
from rota.settings import Settings
from rota.testing import ScriptedModel

pytest_plugins = ["gateways"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
hypothesis.settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Without cached bytecode, each worker takes three times as long to collect the tests.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A file with few tests has long ones. Those go first, so that no worker is left with them at the end."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (sizes[item.path], item.path))
    gc.freeze()  # or each full collection walks all that the tests have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def cache_dir():
    """The user's own cache, so that the runtime is installed once."""
    settings = Settings()
    Runtime(settings).install(lambda part: None)
    return settings.cache_dir


@pytest.fixture(scope="session")
def forker():
    with contextlib.closing(Forker()) as forker:
        yield forker


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


def _end(rota):
    rota.stop()
    assert "Traceback" not in rota.errors(), rota.errors()


@pytest.fixture
def stopped(tmp_path, model, cache_dir, forker):
    """A home whose daemon is not started yet: for tests that choose its settings or its clock."""
    yield (rota := Rota(tmp_path.resolve(), model, cache_dir, forker))
    _end(rota)


@pytest.fixture(scope="module")
def homes(tmp_path_factory, cache_dir, forker):
    """Makes homes that a module's tests share, each with a `model` of its own. Their daemons are not started yet."""
    with contextlib.ExitStack() as stack:

        def home():
            model = stack.enter_context(ScriptedModel())
            rota = Rota(tmp_path_factory.mktemp("home").resolve(), model, cache_dir, forker)
            rota.model = model
            stack.callback(_end, rota)
            return rota

        yield home


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def rota(stopped):
    return stopped.start()
