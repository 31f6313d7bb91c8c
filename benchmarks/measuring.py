"""Clocks and meters, and the checks that what was timed did happen."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import click
import psutil

from rota.core.views import Run
from rota.testing import ScriptedModel
from tests.harness import Rota, wait_until


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise click.ClickException(f"No figures, because {otherwise}")


def ended(run: Run, status: str = "completed") -> Run:
    require(run["status"] == status, f"a run of {run['automation']} is {run['status']}, not {status}: {run['error']}")
    return run


def elapsed_ms(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def medians_ms(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """They take turns, so that a busy moment on the machine costs each the same."""
    samples = [[elapsed_ms(work) for work in works] for _ in range(rounds)]
    return [median(column) for column in zip(*samples, strict=True)]


def only_request_at(model: ScriptedModel, seen: int) -> float:
    """When the one request after the first `seen` arrived."""
    require(len(model.requests) == seen + 1, f"the model got {len(model.requests) - seen} requests, not one")
    return model.requests[seen].at


def run_now_ms(rota: Rota, model: ScriptedModel, name: str) -> float:
    """From before the API call to the model's request."""
    seen, began = len(model.requests), time.time()
    ended(rota.run(name))
    return (only_request_at(model, seen) - began) * 1000


def warm_run_now_ms(rota: Rota, model: ScriptedModel, name: str) -> float:
    wait_until(lambda: rota.api.health()["warm"])
    return run_now_ms(rota, model, name)


def wait_for_retirement(rota: Rota) -> None:
    wait_until(lambda: not rota.api.health()["warm"] and not rota.pi_processes())


def processes(rota: Rota) -> list[psutil.Process]:
    """The daemon first. A warm Pi and its keeper outlive the process that forked the keeper, and count too."""
    assert rota.process
    daemon, warm = psutil.Process(rota.process.pid), rota.pi_processes()
    others = {*daemon.children(recursive=True), *warm}
    for pi in warm:
        with contextlib.suppress(psutil.NoSuchProcess):
            others.add(psutil.Process(pi.ppid()))
    return [daemon, *others]


def resident_mib(counted: Sequence[psutil.Process]) -> float:
    total = 0
    for process in counted:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def cpu_percent(rota: Rota, seconds: float) -> float:
    """Of one core, over all its processes. From the kernel's nanoseconds: a tick is more than an idle daemon uses."""

    def used() -> dict[Path, int]:
        threads = {}
        for process in processes(rota):
            for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
                with contextlib.suppress(OSError):
                    threads[file] = int(file.read_text().split()[0])
        require(any(threads.values()), "this kernel does not count CPU time in /proc/PID/schedstat")
        return threads

    before = used()
    time.sleep(seconds)
    return sum(now - before.get(thread, 0) for thread, now in used().items()) / 1e9 / seconds * 100
