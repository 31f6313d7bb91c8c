import contextlib

import pytest
from sandboxes.engines import Podman


@pytest.fixture(scope="module")
def podman(tmp_path_factory, cache_dir):
    with contextlib.closing(Podman(tmp_path_factory.mktemp("pod"), cache_dir)) as podman:
        yield podman
