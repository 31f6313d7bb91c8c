"""One run's way through its graph. It is told how each task ended, and says what may start next.

It reads no clock and does no I/O, so a run that waited, or is retried, takes the same way when it is told the same.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from rota.core import limits
from rota.core.effort import Timer
from rota.core.errors import Invalid
from rota.core.expressions import (
    CONVERTED,
    TIMER,
    ExpressionError,
    expression,
    expressions_in,
    fill,
    fill_value,
    lines_of,
    quoted,
)
from rota.core.graph import Graph, Step, Wake, outcome, passed
from rota.core.inputs import read_inputs
from rota.core.redact import Redactor, clean, shorten
from rota.core.result import Exact, Result
from rota.core.states import Reason, Status
from rota.core.steps import STEP_FIELDS
from rota.core.values import fits_a_variable

Then = Callable[[Result], None]


@dataclass(frozen=True)
class Task:
    """One thing to execute, with its `${{ }}` filled."""

    key: str  # such as `build`, `deploy.push` or `convert[3]`
    step: Step
    text: str
    env: Mapping[str, str] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    given: Result | None = None  # of the step before: for its standard input, or its prompt
    after_stop: bool = False  # a clean-up that began after the run was asked to stop
    about: str = ""  # for an approval: a digest of all that led up to it
    cleans_up: bool = False  # it, or a step that holds it, has `always`

    def fingerprint(self) -> str:
        """A retry reuses a finished step only if this is the same."""
        given = self.given.passed_on.digest if self.given else None
        return _digest(self.step.kind, self.text, self.env, self.arguments, self.step.agent, given, self.about)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Mark:
    """A step that is no task: one that was skipped, or one that holds others. With no result, it has just begun."""

    key: str
    step: Step
    result: Result | None


class _Fields(Mapping[str, Any]):
    """A step as expressions see it. Its output is decoded only if it is asked for."""

    def __init__(self, result: Result) -> None:
        self._result = result

    def __getitem__(self, name: str) -> Any:
        if name not in STEP_FIELDS:
            raise KeyError(name)
        if name in ("output", "data"):
            return self._result.passed_on.output if name == "output" else self._result.passed_on.structured
        return str(self._result.status) if name == "status" else getattr(self._result, name)

    def __contains__(self, name: object) -> bool:
        return name in STEP_FIELDS

    def __iter__(self) -> Iterator[str]:
        return iter(STEP_FIELDS)

    def __len__(self) -> int:
        return len(STEP_FIELDS)


@dataclass
class _Frame:
    """A graph under way: the run's own, or one that a step uses."""

    graph: Graph
    prefix: str
    scope: dict[str, Any]
    env: Mapping[str, str]
    given: Result | None
    after_stop: bool
    then: Then
    about: str = ""
    cleans_up: bool = False
    history: dict[str, str] = field(default_factory=dict)  # a digest of it, and of all before it
    results: dict[str, Result] = field(default_factory=dict)
    blocked: set[str] = field(default_factory=set)  # it, or something before it, went wrong
    reached: set[str] = field(default_factory=set)  # it, or something before it, began
    handed_on: dict[str, Result | None] = field(default_factory=dict)
    unmet: dict[str, int] = field(default_factory=dict)
    followers: defaultdict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))


class Flow:
    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, Any],
        event: Any,
        env: Mapping[str, str],
        redactor: Redactor,
        timer: Timer,
        begun: Collection[str] = (),
    ) -> None:
        """`begun` has the keys that were reached before the run waited. Call `catch_up` once they are told again."""
        self._begun = begun
        self.ready: deque[Task] = deque()
        self.marks: list[Mark] = []
        self.result: Result | None = None
        self.stop: Reason | None = None  # set it, and nothing more starts but clean-up steps
        self.stop_once_caught_up: Reason | None = None  # until then, no step is reached for the first time
        self._event, self._redactor, self._timer = event, redactor, timer
        self._then: dict[str, Then] = {}
        self._agenda: deque[Callable[[], None]] = deque()  # in place of recursion, which a long chain would overflow
        self._held: dict[str, Callable[[], None]] = {}
        self._steps = len(graph.steps)
        self._agenda.append(partial(self._open_root, graph, inputs, env))

    def advance(self) -> None:
        while self._agenda:
            self._agenda.popleft()()

    def finish(self, key: str, result: Result) -> None:
        self._agenda.append(partial(self._then.pop(key), result))

    def catch_up(self) -> bool:
        """Lets it go past what had begun. True if anything was waiting for that."""
        self._begun, held, self._held = (), self._held, {}
        self._agenda.extend(held.values())
        stop, self.stop_once_caught_up = self.stop_once_caught_up, None
        self.stop = self.stop or stop
        return bool(held or stop)

    def _count(self, steps: int) -> None:
        if self._steps + steps > limits.TASKS:
            raise ExpressionError(f"this run has too many steps, counting each item; the limit is {limits.TASKS:,}")
        self._steps += steps

    def _open_root(self, graph: Graph, inputs: Mapping[str, Any], env: Mapping[str, str]) -> None:
        try:
            scope = self._scope(graph, inputs)
            self._open(
                _Frame(graph, "", scope, self._environment(env, scope), None, False, partial(setattr, self, "result"))
            )
        except (ExpressionError, Invalid) as error:
            self.result = self._failure(error)

    def _scope(self, graph: Graph, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "steps": {},
            CONVERTED: {},
            TIMER: self._timer,
            "inputs": dict.fromkeys(graph.inputs) | read_inputs(graph.inputs, inputs),
            "event": self._event or {},
        }

    def _failure(self, error: Exception) -> Result:
        return Result(Status.FAILED, Reason.EXPRESSION, self._redactor.shown(str(error), limits.ERROR_CHARS))

    def _open(self, frame: _Frame) -> None:
        for step in frame.graph.steps:
            frame.unmet[step.id] = len(step.needs)
            for need in step.needs:
                frame.followers[need].append(step)
            if not step.needs:
                self._agenda.append(partial(self._reach, frame, step))

    def _reach(self, frame: _Frame, step: Step) -> None:
        key, then = frame.prefix + step.id, partial(self._end, frame, step)
        if self.stop_once_caught_up and key not in self._begun:
            self._held[key] = partial(self._reach, frame, step)
            return
        try:
            if reason := self._why_not(frame, step):
                self._mark(key, step, then, Result(Status.SKIPPED, reason))
            elif step.for_each is None:
                self._call(frame, step, key, frame.scope, then)
            else:
                self._count(len(items := _items(step, frame.scope)))
                _FanOut(self, frame, step, key, items, then).begin()
        except ExpressionError as error:
            self._mark(key, step, then, self._failure(error))

    def _why_not(self, frame: _Frame, step: Step) -> Reason | None:
        before = [frame.results[need] for need in step.needs]
        if self.stop and not frame.after_stop:
            # A clean-up has work only if something before it began. It may not spend, nor hold up a shutdown.
            cleans = step.always and self.stop is not Reason.SHUTDOWN and not frame.reached.isdisjoint(step.needs)
            if not cleans or Graph((step,)).has_agent:
                return self.stop
        elif not step.always and not frame.blocked.isdisjoint(step.needs):
            return Reason.UPSTREAM
        if isinstance(step.when, Wake):
            return None if step.when.holds(before[0]) else Reason.NOT_TAKEN
        condition = expression(step.when) if step.when else None
        asks_status = condition and any(reference.field == "status" for reference in condition.references)
        on_untaken_branch = before and all(result.reason is Reason.NOT_TAKEN for result in before)
        if on_untaken_branch and not (step.always or asks_status or (frame.graph.in_order and not step.is_check)):
            return Reason.NOT_TAKEN
        if condition and not isinstance(holds := condition.evaluate(frame.scope), bool):
            raise ExpressionError(f"{condition.text} gave {quoted(holds)}, not true or false")
        return Reason.NOT_TAKEN if condition and not holds else None

    def _given(self, frame: _Frame, step: Step) -> Result | None:
        """The output before this step, if there is just one."""
        before = [result for need in step.needs if (result := frame.handed_on[need])]
        return frame.given if not step.needs else before[0] if len(before) == 1 else None

    def _about(self, frame: _Frame, step: Step, *more: object) -> str:
        return _digest(frame.about, [frame.history[need] for need in step.needs], step.text, *more)

    def _call(self, frame: _Frame, step: Step, key: str, scope: dict[str, Any], then: Then) -> None:
        given, after_stop, cleans_up = self._given(frame, step), self.stop is not None, frame.cleans_up or step.always
        try:
            env, arguments = {**frame.env, **self._environment(step.env, scope)}, fill_value(step.arguments, scope)
            if step.inner:
                self._count(len(step.inner.steps))
                inner, closed = self._scope(step.inner, arguments), partial(self._mark, key, step, then)
                about = self._about(frame, step, arguments)
                self.marks.append(Mark(key, step, None))
                self._open(_Frame(step.inner, f"{key}.", inner, env, given, after_stop, closed, about, cleans_up))
                return
            text = step.text
            if step.kind in ("prompt", "notify", "approval"):
                text = fill(text, scope, partial(self._redactor.shown, limit=limits.MODEL_INPUT_CHARS))
            if step.kind == "prompt" and any(
                found.variables & {"steps", "item"} for found in expressions_in(step.text)
            ):
                given = None  # its author chose what it gets
            about = self._about(frame, step) if step.kind == "approval" else ""
            arguments = read_inputs(step.inputs, arguments)
            self.ready.append(Task(key, step, text, env, arguments, given, after_stop, about, cleans_up))
            self._then[key] = then
        except (ExpressionError, Invalid) as error:
            self._mark(key, step, then, self._failure(error))

    def _environment(self, env: Mapping[str, str], scope: Mapping[str, Any]) -> dict[str, str]:
        filled = {name: fill(text, scope) for name, text in env.items()}
        for name, value in filled.items():
            if not fits_a_variable(value):
                raise ExpressionError(
                    f"{name} holds a NUL, or over {limits.VARIABLE_BYTES:,} bytes; read it from standard input"
                )
        return {name: clean(value) for name, value in filled.items()}

    def _mark(self, key: str, step: Step, then: Then, result: Result) -> None:
        self.marks.append(Mark(key, step, result))
        self._agenda.append(partial(then, result))

    def _end(self, frame: _Frame, step: Step, result: Result) -> None:
        skipped = result.status is Status.SKIPPED
        frame.results[step.id], frame.scope["steps"][step.id] = result, _Fields(result)
        frame.history[step.id] = self._about(frame, step, result.output or "", result.data)
        if not passed(step, result) or not frame.blocked.isdisjoint(step.needs):
            frame.blocked.add(step.id)
        if not skipped or not frame.reached.isdisjoint(step.needs):
            frame.reached.add(step.id)
        # An approval lets through what it was asked about, and in a pipeline so does a step that was not taken.
        lets_through = frame.graph.in_order if skipped else step.kind == "approval"
        frame.handed_on[step.id] = self._given(frame, step) if lets_through else None if skipped else result
        for follower in frame.followers[step.id]:
            frame.unmet[follower.id] -= 1
            if not frame.unmet[follower.id]:
                self._agenda.append(partial(self._reach, frame, follower))
        if len(frame.results) == len(frame.graph.steps):
            frame.then(self._close(frame))

    def _close(self, frame: _Frame) -> Result:
        result = outcome([(step, frame.results[step.id]) for step in frame.graph.steps], self.stop)
        if frame.graph.outputs and result.status is Status.COMPLETED:
            try:
                return self._with_data(
                    result, Exact(result.passed_on.content, fill_value(frame.graph.outputs, frame.scope))
                )
            except ExpressionError as error:
                return replace(self._failure(error), usage=result.usage)
        return result

    def _with_data(self, result: Result, exact: Exact) -> Result:
        return replace(result, data=self._redactor.kept_data(exact.data), exact=exact)


def _items(step: Step, scope: Mapping[str, Any]) -> list[Any]:
    items = (
        expression(step.for_each).evaluate(scope)
        if isinstance(step.for_each, str)
        else fill_value(step.for_each, scope)
    )
    if isinstance(items, str):
        listed = Exact.of(items).structured
        items = listed if isinstance(listed, list) else lines_of(items)
    if not isinstance(items, list):
        raise ExpressionError(
            f"for_each needs a list or lines of text, and got {'nothing' if items is None else quoted(items)}"
        )
    if len(items) > limits.FAN_OUT:
        raise ExpressionError(f"for_each got {len(items):,} items; the limit is {limits.FAN_OUT:,}")
    return items


class _FanOut:
    """A step, once for each item: a few at a time, with the results in the items' order."""

    def __init__(self, flow: Flow, frame: _Frame, step: Step, key: str, items: list[Any], then: Then) -> None:
        self._flow, self._frame, self._step, self._key, self._then = flow, frame, step, key, then
        self._each = replace(step, for_each=None, handles_failure=False)
        self._waiting = deque(enumerate(items))
        self._results: dict[int, Result] = {}
        self._open = 0
        self._immune = flow.stop is not None
        self._failed = False

    def begin(self) -> None:
        self._flow.marks.append(Mark(self._key, self._step, None))
        self._refill()

    def _refill(self) -> None:
        stop = None if self._immune else self._flow.stop
        while self._waiting and self._may_begin(f"{self._key}[{self._waiting[0][0]}]", stop):
            index, item = self._waiting.popleft()
            self._open += 1
            scope = self._frame.scope | {"item": item, "index": index}
            self._flow._call(self._frame, self._each, f"{self._key}[{index}]", scope, partial(self._end, index))
        if not self._open and self._key not in self._flow._held:
            ended = [
                (replace(self._each, id=f"item {index}"), result) for index, result in sorted(self._results.items())
            ]
            cut = [(self._each, Result.stopped(stop))] if stop and self._waiting else []
            exacts = [result.passed_on for _, result in ended]
            content = b"".join(exact.content.removesuffix(b"\n") + b"\n" for exact in exacts if exact.content)
            data = [exact.output if (structured := exact.structured) is None else structured for exact in exacts]
            # From what is scrubbed already: scrubbing all of `content` could hold the daemon up for a minute.
            shown = shorten("\n".join(result.output for _, result in ended if result.output), limits.OUTPUT_CHARS)
            whole = replace(outcome(ended + cut, stop), output=shown, summary=None)
            self._flow._mark(self._key, self._step, self._then, self._flow._with_data(whole, Exact(content, data)))

    def _may_begin(self, key: str, stop: Reason | None) -> bool:
        # Ends are told again in another order than they came in, so only the record says which items a failure let by.
        if key in self._flow._begun:
            return True
        self._flow._held.pop(self._key, None)
        if self._flow._begun and not self._failed:
            self._flow._held[self._key] = self._refill
            return False
        return self._open < self._step.parallel and not stop and not self._failed

    def _end(self, index: int, result: Result) -> None:
        self._open -= 1
        self._results[index] = result
        self._failed |= not passed(self._step, result)
        self._refill()
