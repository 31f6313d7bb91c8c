"""Steps as users write them, and the checks that a list of them must pass before it is saved."""

import graphlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from rota.core import limits, values
from rota.core.expressions import Expression, ExpressionError, expression, expressions_in
from rota.core.report import read_schema
from rota.core.tiers import Tier
from rota.core.validation import nearest
from rota.core.views import Outline, Problem

StepKind = Literal["prompt", "command", "tool", "notify", "approval", "uses"]
Thinking = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Schema = Annotated[dict[str, Any], BeforeValidator(read_schema)]
KINDS: tuple[StepKind, ...] = get_args(StepKind)
AGENT_KEYS = ("model", "thinking", "tier", "tools", "skills", "output_schema")
STEP_FIELDS = ("status", "exit_code", "output", "data", "error", "verdict")
_INHERITED = "For its agent. Default: the automation's."
IN_SHELL = (
    "a shell would run whatever ${{ }} gave it; "
    'pass the value in `env`, like env: {TAG: "${{ inputs.tag }}"}, and use "$TAG"'
)


class Retry(values.Keys):
    times: int = Field(ge=1, le=limits.RETRIES, description="How many more tries follow the first.")
    delay: values.Duration = Field("1s", description="Before the first of them. It doubles each time.")


def _retry(value: Any) -> Any:
    return {"times": value} if isinstance(value, str | int) else value


class StepSpec(values.Keys):
    id: values.Identifier = Field(description="Its name in `needs` and in expressions.")
    prompt: values.Prompt | None = Field(None, description="What an agent is asked to do.")
    command: values.Command | None = Field(None, description="A bash command.")
    tool: values.Short | None = Field(None, description="A library tool, called with no model.")
    notify: values.Message | None = Field(None, description="A notice to send.")
    approval: values.Message | None = Field(None, description="A question that a person must approve.")
    uses: values.Short | None = Field(None, description="A library task or workflow.")
    with_: values.Arguments = Field({}, alias="with", description="The inputs of `tool` or `uses`.")
    env: values.Environment = Field({}, description="Variables for its processes.")
    needs: Annotated[list[values.Identifier], BeforeValidator(values.as_list)] | None = Field(
        None, max_length=limits.STEPS, description="Steps that end first. With no `needs` anywhere, steps run in order."
    )
    when: values.Command | None = Field(None, description="A CEL condition on earlier results.")
    for_each: str | list[Any] | None = Field(None, description="A list, or CEL that gives one. Each is `item`.")
    parallel: int = Field(4, ge=1, le=limits.PARALLEL, description="How many items run at once.")
    continue_on_failure: bool = Field(False, description="A failure is handled: later steps go on.")
    always: bool = Field(False, description="A clean-up step: it runs after a failure or a stop too.")
    retry: Annotated[Retry, BeforeValidator(_retry)] | None = Field(None, description="Try again after a failure.")
    timeout: values.Timeout | None = Field(None, description="For each try.")
    expires: values.Patience | None = Field(None, description="How long an approval waits. Default: 7d.")
    model: values.Short | None = Field(None, description=_INHERITED)
    thinking: Annotated[Thinking, values.Word] | None = Field(None, description=_INHERITED)
    tier: Annotated[Tier, values.Word] | None = Field(None, description=_INHERITED)
    tools: values.Names | None = Field(None, description=_INHERITED)
    skills: values.Names | None = Field(None, description=_INHERITED)
    output_schema: Schema | None = Field(None, description="A JSON Schema that its agent's `data` must fit.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(given := [kind for kind in KINDS if getattr(self, kind)]) != 1:
            raise ValueError(
                f"a step needs one of {', '.join(KINDS)}" + (f", not {' and '.join(given)}" if given else "")
            )
        return self

    @property
    def kind(self) -> StepKind:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def text(self) -> str:
        return str(getattr(self, self.kind))


Steps = Annotated[list[StepSpec], Field(min_length=1, max_length=limits.STEPS), BeforeValidator(values.from_json)]


def needs_of(steps: Sequence[StepSpec]) -> dict[str, tuple[str, ...]]:
    if in_order(steps):
        return {step.id: (steps[index - 1].id,) if index else () for index, step in enumerate(steps)}
    return {step.id: tuple(dict.fromkeys(step.needs or ())) for step in steps}


def in_order(steps: Sequence[StepSpec]) -> bool:
    return all(step.needs is None for step in steps)


def outline(steps: Sequence[StepSpec]) -> list[Outline]:
    needs = needs_of(steps)
    return [
        {
            "id": step.id,
            "kind": step.kind,
            "needs": list(needs[step.id]),
            "when": step.when,
            "for_each": step.for_each is not None,
        }
        for step in steps
    ]


def step_problems(steps: Sequence[StepSpec], inputs: Collection[str]) -> list[Problem]:
    ids = {step.id: index for index, step in reversed(list(enumerate(steps)))}
    problems = [
        _problem(f"steps.{index}.{key}", text)
        for index, step in enumerate(steps)
        for key, text in _misfits(step, index, ids)
    ]
    if problems:
        return problems
    needs = needs_of(steps)
    upstream: dict[str, int] = {}  # each a set of positions, as bits
    try:
        for id in graphlib.TopologicalSorter(needs).static_order():
            upstream[id] = 0
            for need in needs[id]:
                upstream[id] |= upstream[need] | 1 << ids[need]
    except graphlib.CycleError as cycle:
        return [
            _problem(
                f"steps.{ids[cycle.args[1][0]]}.needs", f"makes a cycle: {' needs '.join(reversed(cycle.args[1]))}"
            )
        ]
    for index, step in enumerate(steps):
        for key in ("when", "for_each", "prompt", "notify", "approval", "env", "with_"):
            value, each = getattr(step, key), step.for_each is not None and key not in ("when", "for_each")
            bare = key in ("when", "for_each") and isinstance(value, str)
            found = expression_problems(value, inputs, ids, upstream[step.id], each=each, bare=bare)
            problems += [_problem(f"steps.{index}.{key.rstrip('_')}", text) for text in found]
    return problems


def _problem(field: str, message: str) -> Problem:
    return {"field": field, "message": message}


def _misfits(step: StepSpec, index: int, ids: dict[str, int]) -> Iterator[tuple[str, str]]:
    if ids[step.id] != index:
        yield "id", f"{step.id!r} is the id of an earlier step too"
    for need in step.needs or ():
        if need not in ids:
            yield "needs", _unknown("step", need, ids)
    if step.command and "${{" in step.command:
        yield "command", IN_SHELL
    for key, kinds in (
        ("with_", ("tool", "uses")),
        ("expires", ("approval",)),
        *((key, ("prompt", "command", "tool")) for key in ("retry", "timeout")),
        *((key, ("prompt", "uses")) for key in AGENT_KEYS),
    ):
        if getattr(step, key) and step.kind not in kinds:
            yield key.rstrip("_"), f"is for {' and '.join(kinds)} steps, and this is a {step.kind} step"
    if step.for_each is None and step.parallel != StepSpec.model_fields["parallel"].default:
        yield "parallel", "needs for_each; to run steps side by side, give them `needs`"
    if isinstance(step.for_each, list) and len(step.for_each) > limits.FAN_OUT:
        yield "for_each", f"has too many items; the limit is {limits.FAN_OUT:,}"
    if step.always and step.kind == "approval":
        yield "always", "an approval cannot be a clean-up step"


def _unknown(what: str, name: str, known: Iterable[str]) -> str:
    near = nearest(name, known)
    return f"there is no {what} {name!r}" + (f"; did you mean {near!r}?" if near else "")


def expression_problems(
    value: Any,
    inputs: Collection[str] | None,
    ids: dict[str, int],
    upstream: int,
    *,
    each: bool = False,
    bare: bool = False,
) -> list[str]:
    """`inputs` is None where they are not known yet. `upstream` has a bit for each step that may be referred to."""
    try:
        found: list[Expression] = [expression(value)] if bare else list(expressions_in(value))
    except ExpressionError as error:
        return [str(error)]
    allowed, problems = ["steps", "inputs", "event", *(["item", "index"] if each else [])], []
    for each_one in found:
        problems += [
            f"{name!r} is not known here; an expression can use {', '.join(allowed)}. "
            f"To write ${{{{ as text, use ${{{{ '${{{{' }}}}"
            for name in sorted(each_one.variables - set(allowed))
        ]
        for reference in each_one.references:
            if reference.root == "inputs":
                if inputs is not None and reference.name not in inputs:
                    problems.append(_unknown("input", reference.name, inputs))
            elif reference.name not in ids:
                problems.append(_unknown("step", reference.name, ids))
            elif not upstream >> ids[reference.name] & 1:
                problems.append(
                    f"{reference.name!r} is not upstream of this step, so it may not have ended; add it to `needs`"
                )
            elif reference.field and reference.field not in STEP_FIELDS:
                problems.append(f"a step has no {reference.field!r}; it has {', '.join(STEP_FIELDS)}")
    return problems
