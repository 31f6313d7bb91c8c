"""Runs one of Rota's own helper programs to its end."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rota.runners.job import StepFailure
from rota.runners.place import Place, over_limit

_MOST_BYTES = 8 << 20


@dataclass(frozen=True)
class Finished:
    ok: bool
    stdout: str
    stderr: str


async def run_program(
    place: Place, argv: list[str], env: Mapping[str, str], cwd: Path, input: bytes, seconds: float
) -> Finished:
    out, err = bytearray(), bytearray()
    try:
        process = await place.start(
            argv,
            env,
            cwd,
            lambda data: out.extend(data[: _MOST_BYTES - len(out)]),
            lambda data: err.extend(data[: _MOST_BYTES - len(err)]),
            talk=bool(input),
        )
    except StepFailure as failure:
        return Finished(False, "", str(failure))
    process.feed(input)
    try:
        in_time, _ = await asyncio.wait([process.exited], timeout=seconds)
    finally:
        await process.end(grace=1)
    said = err.decode(errors="replace").strip() if in_time else f"it did not finish within {seconds:g} seconds"
    if process.exceeded:
        return Finished(False, "", over_limit(process.exceeded))
    return Finished(process.exited.result() == 0, out.decode(errors="replace"), str(process.error or said))
