"""The step graph that the engine runs, and how a graph's results make one outcome."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal

from rota.core.checks import EDITED
from rota.core.inputs import Input
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.steps import Retry, StepKind
from rota.core.usage import total
from rota.core.views import Verdict

Lane = Literal["agent", "command", "fleet"]
_NOTHING = Result(Status.SKIPPED)


@dataclass(frozen=True)
class Wake:
    """The condition on a poll's agent: how its command must have ended."""

    on: frozenset[str]  # success, failure
    only_changes: bool

    def holds(self, command: Result) -> bool:
        side = "success" if command.exit_code == 0 else "failure"
        return side in self.on and not (self.only_changes and command.difference is None)


@dataclass(frozen=True)
class Step:
    id: str
    kind: StepKind
    text: str  # the prompt, command, message or name
    needs: tuple[str, ...] = ()
    when: Wake | str | None = None
    timeout: timedelta | None = None  # of each try, or of an approval's wait
    env: Mapping[str, str] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Input] = field(default_factory=dict)  # what the arguments must fit
    agent: Mapping[str, Any] = field(default_factory=dict)  # keys of the definition that differ for this step
    inner: "Graph | None" = None  # what it uses
    for_each: str | list[Any] | None = None
    parallel: int = 1
    retry: Retry | None = None
    handles_failure: bool = False
    always: bool = False
    piped: bool = False  # a later step may read its exact output
    any_exit_code: bool = False  # the exit code is news for later steps, not a failure of the run
    watched: bool = False  # its output is compared with that of the last completed run
    is_check: bool = False

    @property
    def lane(self) -> Lane:
        return "agent" if self.kind == "prompt" else "command"

    @property
    def shown_kind(self) -> str:
        return self.kind if self.for_each is None else "for_each"


@dataclass(frozen=True)
class Graph:
    steps: tuple[Step, ...]
    timeout: timedelta = timedelta()  # of the whole run; an inner graph has none of its own
    inputs: Mapping[str, Input] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    in_order: bool = False

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            if step.inner:
                yield from step.inner.walk()

    @property
    def has_agent(self) -> bool:
        return any(step.kind == "prompt" for step in self.walk())


def passed(step: Step, result: Result) -> bool:
    """Whether what follows this step may go on. An unknown outcome, a spent budget and a stop are never handled."""
    return (
        result.status is Status.COMPLETED
        or result.reason is Reason.NOT_TAKEN
        or (step.handles_failure and result.is_plain_failure)
        or (step.any_exit_code and result.reason is Reason.EXIT_CODE)
    )


def outcome(ended: list[tuple[Step, Result]], stop: Reason | None) -> Result:
    """One result for steps that have all ended. A stop that came too late to cut anything short changes nothing."""
    ran = [(step, result) for step, result in ended if result.status is not Status.SKIPPED]
    last = next((result for step, result in reversed(ran) if not step.is_check), _NOTHING)
    agents = [result for _, result in ran if result.model]
    agent = agents[-1] if agents else _NOTHING
    bad = [(step, result) for step, result in ran if not passed(step, result)]
    unknown = [(step, result) for step, result in bad if result.status is Status.UNKNOWN]

    verdict: Verdict | None = None
    if stop and not unknown and any(result.reason is stop for _, result in ended):
        ending = Result.stopped(stop, next((result.error for _, result in bad if result.error), None))
    elif bad:
        # What cannot be handled goes first, so that a step that holds these cannot handle it either.
        step, ending = (unknown or [each for each in bad if each[1].reason is Reason.BUDGET] or bad)[0]
        verdict = "blocked" if ending.verdict == "blocked" else None
        if any(other.piped or (other is not step and not other.needs and not step.needs) for other, _ in ended):
            # Of several steps, say which.
            ending = replace(ending, error=f"{step.id}: {ending.error or ending.reason}")
    else:
        ending, unwoken = Result(Status.COMPLETED), any(step.any_exit_code for step, _ in ran) and not agents
        quiet = unwoken or last.verdict == "nothing" or not ran
        verdict = (
            "attention" if any(result.verdict == "attention" for result in agents) else "nothing" if quiet else "ok"
        )
    summary, checked = last.summary, ending.status is Status.COMPLETED and any(step.is_check for step, _ in ran)
    if ending.status is Status.COMPLETED and any(result.reason is Reason.CHECK_EDITED for _, result in ran):
        ending, verdict, summary, checked = replace(ending, reason=Reason.CHECK_EDITED), "attention", EDITED, False
    return Result(
        ending.status,
        ending.reason,
        ending.error,
        last.output,
        exit_code=last.exit_code,
        verdict=verdict,
        model=agent.model,
        thinking=agent.thinking,
        usage=total(result.usage for _, result in ran),
        summary=summary,
        data=last.data,
        remember=next((result.remember for result in reversed(agents) if result.remember is not None), None),
        checked=checked,
        told=last.told,
        sighting=next((result.sighting for _, result in ran if result.difference), None),
        exact=last.exact,
    )
