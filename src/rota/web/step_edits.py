"""Adding and connecting steps in the editor's YAML, with its comments and layout kept."""

import contextlib
from collections.abc import Mapping
from typing import Any

from rota.core import values, yaml_text
from rota.core.errors import Invalid
from rota.core.inputs import Inputs
from rota.core.steps import KINDS, Steps, StepSpec, in_order, needs_of, step_problems
from rota.core.validation import checked
from rota.web.yaml_field import read_yaml

EDITS = ("add_step", "connect", "disconnect")
_BY_HAND = "this YAML cannot be changed for you; edit its text"
_Needs = dict[int, list[str]]  # to be written, by the position of the step


class Shape(values.Keys):
    """As much of a definition as its graph depends on."""

    steps: Steps
    inputs: Inputs = {}


def edited(source: str, edit: str, form: Mapping[str, str]) -> str:
    steps = read_yaml("steps", source).data or []
    specs, new = checked(Shape, {"steps": steps}).steps if steps else [], None
    if not isinstance(steps, list):
        raise Invalid.field("steps", _BY_HAND)
    if edit == "add_step":
        new = _new_step(*(form.get(f"new_{key}", "").strip() for key in ("id", "kind", "text")))
        needs = _needs_on_adding(specs, form.get("new_after", "").strip())
    else:
        needs = _needs_on_joining(specs, form.get("first", "").strip(), form.get("then", "").strip(), edit == "connect")
    text, changed = _rewritten(source, steps, new, needs)
    for problem in step_problems(checked(Shape, {"steps": changed}).steps, ()):
        if problem["field"].endswith((".needs", ".id")):  # the others may be mended later, and saving checks them
            raise Invalid.field("steps", f"Not changed: {problem['message']}")
    return text


def _rewritten(source: str, steps: list[Any], new: dict[str, str] | None, needs: _Needs) -> tuple[str, list[Any]]:
    """The text, and what it says."""
    from rota.core import yaml_edit

    wanted = [
        values.plain_keys(step) | ({"needs": needs[position]} if position in needs else {})
        for position, step in enumerate([*steps, new] if new else steps)
    ]
    with contextlib.suppress(Invalid):
        text = source if not new else yaml_edit.with_item(source, new) if steps else yaml_text.write([[new]])
        read_yaml("steps", text)  # the next edit takes only what is YAML
        changed = read_yaml("steps", text := yaml_edit.with_lists(text, "needs", needs)).data
        if [values.plain_keys(step) for step in changed] == wanted:
            return text, changed
    raise Invalid.field("steps", _BY_HAND)


def _new_step(id: str, kind: str, text: str) -> dict[str, str]:
    if not id or not text or kind not in KINDS:
        raise Invalid.field("steps", "Give the new step an id, and say what it does.")
    try:
        return {"id": values.require_identifier(id), kind: text}
    except ValueError as error:
        raise Invalid.field("steps", str(error)) from None


def _needs_on_adding(specs: list[StepSpec], after: str) -> _Needs:
    last = specs[-1].id if specs else ""
    if in_order(specs) and after in ("", last):
        return {}
    return _spelled_out(specs) | {len(specs): [need.strip() for need in (after or last).split(",") if need.strip()]}


def _needs_on_joining(specs: list[StepSpec], first: str, then: str, join: bool) -> _Needs:
    needs = needs_of(specs)
    if first not in needs or then not in needs:
        raise Invalid.field("steps", "Name two of the steps, or pick them in the graph.")
    if not join and first not in needs[then]:
        raise Invalid.field("steps", f"{then} does not need {first}.")
    wanted = [need for need in needs[then] if need != first] + [first] * join
    return _spelled_out(specs) | {[spec.id for spec in specs].index(then): wanted}


def _spelled_out(specs: list[StepSpec]) -> _Needs:
    """One `needs` ends the rule that steps run in order, so that order is written down first."""
    return {position: [before.id] for position, before in enumerate(specs[:-1], 1)} if in_order(specs) else {}
