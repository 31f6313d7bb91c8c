"""The states of a run, the legal moves between them, and the reasons for them."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    WAITING = "waiting"
    CANCELLING = "cancelling"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    SKIPPED = "skipped"
    UNKNOWN = "unknown"


class Reason(StrEnum):
    # Why a slot or a step never started.
    MISSED = "missed"
    OVERLAP = "overlap"
    PAUSED = "paused"
    EDITED = "edited"
    DELETED = "deleted"
    NOT_TAKEN = "not_taken"
    UPSTREAM = "upstream"
    # Why a run was asked to stop.
    USER = "user"
    TIMEOUT = "timeout"
    BUDGET = "budget"
    SHUTDOWN = "shutdown"
    # Why it failed.
    EXIT_CODE = "exit_code"
    CHECK = "check"
    PROVIDER = "provider_error"
    TRUNCATED = "truncated"
    NO_ANSWER = "no_answer"
    EXPRESSION = "expression"
    TOOL = "tool_error"
    TOO_LARGE = "output_too_large"
    REJECTED = "rejected"
    EXPIRED = "expired"
    LIBRARY = "library"
    NO_DATA = "no_data"
    BLOCKED = "blocked"
    MODEL = "model_unavailable"
    WORKSPACE = "workspace_unavailable"
    DEFINITION = "unreadable_definition"
    SECRET = "secret_unavailable"
    RIGHTS = "not_allowed"
    WORKTREE = "worktree"
    SANDBOX = "sandbox_unavailable"
    SANDBOX_LIMIT = "sandbox_limit"
    START = "start_failed"
    PI_EXITED = "pi_exited"
    NO_WORKER = "no_worker"
    WORKER_STOPPED = "worker_stopped"
    # Why its outcome is unknown.
    WORKER_LOST = "worker_lost"
    CRASH = "crash"
    RESTORED = "restored"
    SURVIVORS = "processes_left"
    INTERNAL = "internal_error"
    # Why it needs attention, although it completed.
    CHECK_EDITED = "check_edited"


_S = Status
_FROM_EXECUTION = {_S.COMPLETED, _S.FAILED, _S.CANCELLING, _S.WAITING, _S.UNKNOWN}
MOVES: dict[Status, set[Status]] = {
    _S.QUEUED: {_S.STARTING, _S.CANCELLED, _S.SKIPPED},
    _S.STARTING: {_S.RUNNING, *_FROM_EXECUTION},
    _S.RUNNING: _FROM_EXECUTION,
    _S.WAITING: {_S.RUNNING, _S.FAILED, _S.CANCELLED},
    _S.CANCELLING: {_S.CANCELLED, _S.TIMED_OUT, _S.FAILED, _S.UNKNOWN, _S.COMPLETED},
}
FINAL = frozenset(Status) - MOVES.keys()
EXECUTING = frozenset({_S.STARTING, _S.RUNNING, _S.CANCELLING})
BAD = frozenset({_S.FAILED, _S.TIMED_OUT, _S.UNKNOWN})


def sources(target: Status) -> list[Status]:
    return [source for source, targets in MOVES.items() if target in targets]


def stopped_status(cause: Reason) -> Status:
    """How a run ends once a stop has taken effect."""
    return {Reason.TIMEOUT: _S.TIMED_OUT, Reason.BUDGET: _S.FAILED, Reason.LIBRARY: _S.FAILED}.get(cause, _S.CANCELLED)
