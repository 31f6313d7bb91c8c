"""The errors that users meet. The same classes are raised in the daemon and, by `code`, in the client."""

import json
from collections.abc import Sequence

from rota.core.views import Problem


class RotaError(Exception):
    code = "error"
    http_status = 500

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.problems = list(problems)

    @property
    def cause(self) -> str:
        """The first problem without its field, for a caller that has its own name for that."""
        return self.problems[0]["message"] if self.problems else self.message


class Invalid(RotaError):
    """Bad input. `problems` says which fields."""

    code = "invalid"
    http_status = 422

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "Invalid":
        lines = (f"{p['field']}: {p['message']}" if p["field"] else p["message"] for p in problems)
        return cls("\n".join(lines), problems)

    @classmethod
    def field(cls, field: str, message: str) -> "Invalid":
        return cls.of([{"field": field, "message": message}])


class NotFound(RotaError):
    code = "not_found"
    http_status = 404


class Conflict(RotaError):
    """A stale edit, a name that is taken, or a name that fits several things."""

    code = "conflict"
    http_status = 409


class Refused(RotaError):
    """The request is well formed, but the present state does not allow it."""

    code = "refused"
    http_status = 409


class NotTested(Refused):
    code = "not_tested"


class SwitchedOff(Refused):
    """The machine's automations are."""

    code = "switched_off"


class Unauthorized(RotaError):
    code = "unauthorized"
    http_status = 401


class Forbidden(RotaError):
    code = "forbidden"
    http_status = 403


class TooLarge(RotaError):
    code = "too_large"
    http_status = 413


class TooMany(RotaError):
    code = "too_many"
    http_status = 429
    seconds = 0  # for Retry-After

    @classmethod
    def for_now(cls, message: str, seconds: int) -> "TooMany":
        error = cls(f"{message} Try again in {seconds} s.")
        error.seconds = seconds
        return error


class NotJson(RotaError):
    code = "not_json"
    http_status = 415


class Unavailable(RotaError):
    """Something that the request needs, such as Pi, is not there."""

    code = "unavailable"
    http_status = 503


class Unreachable(Unavailable):
    """The daemon does not answer."""

    code = "unreachable"


class MachineFailure(Unreachable):
    """A gateway is well, and the machine behind it is not. Never a 401, which would sign the caller out."""

    code = "machine_failure"
    http_status = 502


class StoreFailure(Unavailable):
    """The store is full, damaged or newer than this program."""

    code = "store_failure"


def error_in(answer: bytes) -> RotaError | None:
    """The error in a daemon's answer to a request that failed. None if something else answered."""
    try:
        failure = json.loads(answer)
        return error_class(failure["code"])(failure["message"], failure["problems"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def error_class(code: str) -> type[RotaError]:
    classes = [RotaError]
    for known in classes:
        if known.code == code:
            return known
        classes.extend(known.__subclasses__())
    return RotaError
