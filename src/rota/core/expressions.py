"""CEL expressions, and `${{ }}` in text. A plain path such as `steps.log.output` needs no CEL, which loads slowly."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

from rota.core import effort, limits

# Atomic groups: before Python 3.11.5, a possessive repeat of a group can end in the wrong place.
_STRING = r""""(?>(?:\\.|[^"\\])*)"|'(?>(?:\\.|[^'\\])*)'"""
_HOLE = re.compile(rf"""\$\{{\{{((?>(?:{_STRING}|[^"'}}]|\}}(?!\}}))*))(\}}\}})?""", re.S)
_NAME = r"[A-Za-z_]\w*(?:-\w+)*"
_REFERENCE = re.compile(
    rf"""{_STRING}|(?<![\w.])(steps|inputs)\s*(?:\.\s*({_NAME})|\[\s*["']({_NAME})["']\s*\])(?:\.(\w+))?"""
)
_PATH = re.compile(rf"(?:steps|inputs|event|item|index)(?:\.{_NAME})?(?:\.[A-Za-z_]\w*)*")
_MACROS = {"all", "exists", "exists_one", "map", "filter", "has", "dyn"}
_VALUE_BYTES = 256  # counted for each value, besides its text
CONVERTED = "converted"  # in a scope: the steps' fields as CEL values, so that each item does not convert them again
TIMER = "timer"  # in a scope: what bounds the time of each evaluation


class ExpressionError(ValueError):
    pass


def quoted(value: Any) -> str:
    """For a message. It is never cut or escaped, or a secret in it would no longer be recognised."""
    text = as_text(value)
    return f"'{text}'" if len(text) <= 100 else f"a value of {len(text):,} characters"


@dataclass(frozen=True)
class Reference:
    root: str  # steps or inputs
    name: str
    field: str | None


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if len(self.text) > limits.EXPRESSION_CHARS:
            raise ExpressionError(f"an expression is too long; the limit is {limits.EXPRESSION_CHARS:,} characters")
        found = (match for match in _REFERENCE.finditer(self.text) if match[1])
        self.references = [Reference(match[1], match[2] or match[3], match[4]) for match in found]
        self._path = self.text.split(".") if _PATH.fullmatch(self.text) else None
        self._rounds = self._bytes = 0
        self._program: Any
        self._program, self.variables = (None, {self._path[0]}) if self._path else self._compile()
        mentions = re.findall(r"(?<![\w.])steps\b", re.sub(_STRING, "", self.text))
        if len(mentions) > sum(reference.root == "steps" for reference in self.references):
            raise ExpressionError(f"{self.text!r} must name the step that it means, like steps.build.output")

    def _compile(self) -> tuple[Any, set[str]]:
        import celpy

        def bracketed(match: re.Match[str]) -> str:
            """To CEL, `steps.run-tests` is a subtraction."""
            tail = f".{match[4]}" if match[4] else ""
            return f'{match[1]}["{match[2]}"]{tail}' if "-" in (match[2] or "") else match[0]

        environment = celpy.Environment()
        try:
            tree = environment.compile(_REFERENCE.sub(bracketed, self.text))
        except (celpy.celparser.CELParseError, RecursionError) as error:
            where = f", at column {column}" if (column := getattr(error, "column", None)) else ""
            raise ExpressionError(f"{self.text!r} is not a CEL expression{where}") from None
        variables, bound, functions = set(), set(), _functions(self._spend)
        for node in list(tree.iter_subtrees()):
            if node.data == "ident":
                variables.add(str(node.children[0]))
            elif node.data in ("ident_arg", "member_dot_arg"):
                name = str(node.children[0 if node.data == "ident_arg" else 1])
                if name not in {*_MACROS, *functions, *celpy.evaluation.base_functions}:
                    raise ExpressionError(f"{self.text!r} calls {name}, which is not a function")
                if node.data == "member_dot_arg" and name in _MACROS and len(node.children) > 2:
                    bound |= {str(ident.children[0]) for ident in node.children[2].children[0].find_data("ident")}
                    counted = environment.compile("counted(0)")
                    next(counted.find_data("exprlist")).children[0] = node.children[2].children[-1]
                    node.children[2].children[-1] = counted
        program = environment.program(tree, functions | {"counted": self._counted})
        return program, variables - bound - set(celpy.evaluation.base_functions)

    def _counted(self, value: Any) -> Any:
        self._rounds += 1
        if self._rounds > limits.EXPRESSION_ROUNDS:
            raise effort.TooCostly(f"it loops too much; the limit is {limits.EXPRESSION_ROUNDS:,} rounds")
        return value

    def _spend(self, value: Any) -> None:
        self._bytes += _VALUE_BYTES + (len(value) if isinstance(value, Sized) else 0)
        if self._bytes > limits.EXPRESSION_BYTES:
            raise effort.TooCostly(f"its values are too large; the limit is {limits.EXPRESSION_BYTES >> 20} MiB")

    def _in_result(self, value: Any) -> None:
        """A list can hold one value many times over at no cost, until it is written out."""
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{float(value)} is no number that JSON has")
        self._spend(value)

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        if self._path:
            value: Any = scope
            for name in self._path:
                if not isinstance(value, Mapping) or name not in value:
                    cause = f"there is no {name!r}"
                    if self._path[0] == "event" and not scope.get("event"):
                        cause = f"this run has no event. Give a sample, as with --event {'.'.join(self._path[1:])}=…"
                    raise ExpressionError(f"{self.text} has no value: {cause}")
                value = value[name]
            return dict(value) if isinstance(value, Mapping) else value
        self._rounds = self._bytes = 0
        timer: effort.Timer = scope[TIMER]
        try:
            needed = self._needed(scope)
            with timer():
                return _plain(self._program.evaluate(needed), self._in_result)
        except Exception as error:  # celpy lets Python's own errors through, too
            cause = str(error.args[0] if error.args else error).partition(" (in activation")[0]
            raise ExpressionError(
                f"{self.text} failed: {'the types do not fit' if 'overload' in cause else cause}"
            ) from None

    def _needed(self, scope: Mapping[str, Any]) -> dict[str, Any]:
        """Only what is used, since an output can be megabytes."""
        from celpy.adapter import json_to_cel
        from celpy.celtypes import MapType, StringType

        known = scope.get(CONVERTED, {})

        def once(*path: str) -> Any:
            if path not in known:
                value: Any = reduce(operator.getitem, path, scope)
                known[path] = json_to_cel(value)
            return known[path]

        needed = {
            name: json_to_cel(scope[name]) if name in ("item", "index") else once(name)
            for name in self.variables - {"steps"}
        }
        steps: Any = MapType()
        for reference in self.references:
            if reference.root == "steps":
                step, fields = scope["steps"][reference.name], steps.setdefault(StringType(reference.name), MapType())
                for field in [reference.field] if reference.field and reference.field in step else step:
                    fields[StringType(field)] = once("steps", reference.name, field)
        return needed | {"steps": steps}


def _plain(value: Any, note: Callable[[Any], None] = lambda value: None) -> Any:
    from celpy import celtypes

    if isinstance(value, Exception):
        raise value
    note(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item, note) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, note) for item in value]
    if value is None or isinstance(value, bool | celtypes.BoolType):
        return value if value is None else bool(value)
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), str(value))


def _functions(spend: Callable[[Any], None]) -> dict[str, Callable[..., Any]]:
    """JSON has one kind of number, and null anywhere, so comparisons must take those; celpy's own refuse them."""
    import celpy

    def lifted(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            failure = next((argument for argument in arguments if isinstance(argument, Exception)), None)
            if failure:
                return failure
            if isinstance(made := function(*map(_plain, arguments)), Sized):
                spend(arguments[0])  # what is made of a text is about as large
            return celpy.adapter.json_to_cel(made)

        return call

    def add(left: Any, right: Any) -> Any:
        spend(total := _add(left, right))
        return total

    plain: dict[str, Callable[..., Any]] = {"_==_": operator.eq, "_!=_": operator.ne, "_<_": operator.lt}
    plain |= {"_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
    plain |= {"trim": str.strip, "split": str.split, "lowerAscii": str.lower, "lines": lines_of, "json": json.loads}
    return {name: lifted(function) for name, function in plain.items()} | {"_+_": add}


def _add(left: Any, right: Any) -> Any:
    """Doubling a value a few dozen times would fill the memory."""
    if isinstance(left, Sized) and isinstance(right, Sized) and len(left) + len(right) > limits.STEP_OUTPUT_BYTES:
        raise effort.TooCostly(f"its value is too large; the limit is {limits.STEP_OUTPUT_BYTES >> 20} MiB")
    return left + right


def lines_of(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.split("\n") if line.strip()]


@lru_cache(maxsize=2048)
def expression(text: str) -> Expression:
    """With or without `${{ }}` around it."""
    whole = _HOLE.fullmatch(text.strip())
    return Expression(whole[1] if whole and whole[2] else text)


def expressions_in(value: Any) -> Iterator[Expression]:
    """Those in every string of a JSON value."""
    if isinstance(value, str):
        for hole in _HOLE.finditer(value):
            if not hole[2]:
                raise ExpressionError("a ${{ is not closed; to write one as text, use ${{ '${{' }}")
            yield expression(hole[1])
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from expressions_in(item)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def fill(text: str, scope: Mapping[str, Any], shown: Callable[[str], str] = str) -> str:
    """In one pass, so a value that holds `${{ }}` stays text."""
    return _HOLE.sub(lambda hole: shown(as_text(expression(hole[1]).evaluate(scope))), text)


def fill_value(value: Any, scope: Mapping[str, Any]) -> Any:
    """A string that is one `${{ }}` and nothing else keeps the type of its value."""
    if isinstance(value, Mapping):
        return {key: fill_value(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [fill_value(item, scope) for item in value]
    if isinstance(value, str):
        return expression(value).evaluate(scope) if _HOLE.fullmatch(value) else fill(value, scope)
    return value
