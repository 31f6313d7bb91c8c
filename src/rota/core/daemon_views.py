"""The JSON of the routes about the daemon itself."""

from typing import Literal

from typing_extensions import TypedDict


class MachineSettings(TypedDict):
    searxng_url: str | None
    fetch_allow: list[str]
    fixed: list[str]  # those that a variable sets


class Model(TypedDict):
    id: str
    name: str
    default: bool
    thinking: list[str]
    input_price: float | None
    output_price: float | None


class Health(TypedDict):
    status: Literal["ok", "degraded"]
    version: str
    pid: int
    url: str
    problems: list[str]
    warnings: list[str]
    warm: int
    capabilities: list[str]


class SandboxCheck(TypedDict):
    backend: str
    problem: str | None
    needed: bool  # there is a Member


class Backup(TypedDict):
    path: str
    bytes: int
    left_out: list[str]  # each a file, and why
    key: str | None  # the file that a restore elsewhere needs besides
