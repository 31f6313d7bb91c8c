"""A daemon that finds its disk full."""

import contextlib
import resource

import psutil


def fillable(stopped):
    """Before its start. A module's cached bytecode would be cut off at the limit, and break all later imports."""
    stopped.env["PYTHONDONTWRITEBYTECODE"] = "1"
    return stopped


@contextlib.contextmanager
def full_disk(rota):
    """Small files can still be written, and the store cannot."""
    assert "PYTHONDONTWRITEBYTECODE" in rota.env
    daemon = psutil.Process(rota.process.pid)
    room = daemon.rlimit(resource.RLIMIT_FSIZE)
    daemon.rlimit(resource.RLIMIT_FSIZE, (4096, room[1]))
    yield
    daemon.rlimit(resource.RLIMIT_FSIZE, room)
