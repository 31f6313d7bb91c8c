"""Reads and writes the YAML that users keep, within limits, and remembers the line of each key.

Every scalar is read as text, and the model that receives it decides what it means. So `name: no`, `command: true`
and an unquoted `09:00` stay what was typed.

The parser is libyaml, through PyYAML. That is imported where it is used: most pages never read or write YAML.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from rota.core import limits
from rota.core.errors import Invalid
from rota.core.unseen import visible
from rota.core.values import snake

if TYPE_CHECKING:
    import yaml

_NULLS = {"", "~", "null", "Null", "NULL"}
_UNFINISHED = "could not find expected ':'|end of stream|expected ',' or"  # found only past the line that is at fault
_ANCHOR_NAME = "the name after & may hold only A-Z, a-z, 0-9, - and _; put quotes around a value that starts with &"
_ADVICE = {
    "values are not allowed|cannot start any token|alphabetic or numeric|comment or line break": (
        "put quotes around a value that starts with *, @ or >, or holds ': '"
    ),
    "unexpected ':'|node content": "close each bracket, and inside one put quotes around a value that holds ':'",
    "document start": "put a line with --- between documents",
    "Unicode character escape": (
        "a \\u or \\U escape is out of range, or is half of a pair, as JSON writes an emoji; write the character itself"
    ),
    "escape character|hexdecimal": "in double quotes a backslash is written twice; or use single quotes",
    "incompatible YAML": "its %YAML version is out of range",
    "expected key|expected '-'": "check the indentation, and that nothing follows a closing quote or bracket",
}


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[str, int] = field(default_factory=dict)  # by dotted path; "" is the document itself

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Adds the file and line to each problem that is raised inside."""
        try:
            yield
        except Invalid as error:
            problems = error.problems or [{"field": "", "message": error.message}]
            lines = (f"{self.source}, line {self._line(p['field'])}: {Invalid.of([p]).message}" for p in problems)
            raise Invalid("\n".join(lines), error.problems) from None

    def _line(self, path: str) -> int:
        return self.lines.get(path) or self._line(path.rpartition(".")[0])


def read(content: bytes, source: str) -> list[Document]:
    """The documents in a file, less the empty ones."""
    if len(content) > limits.YAML_BYTES:
        raise Invalid(f"{source} is too large; the limit is {limits.YAML_BYTES >> 20} MiB")
    import yaml

    # libyaml breaks the line at these and editors do not, so what looks like part of a comment could be a key.
    text = content.decode(json.detect_encoding(content), "ignore")
    if found := re.search("[\x85\u2028\u2029]", text):
        at, code = text.count("\n", 0, found.start()) + 1, f"{ord(found[0]):04X}"
        way_out = f"remove it, or write \\u{code} in double quotes"
        raise Invalid(f"{source}, line {at}: it holds the unseen line break U+{code}; {way_out}")
    try:
        return _Builder(content, source).documents()
    except yaml.MarkedYAMLError as error:
        mark: Any = (re.search(_UNFINISHED, str(error.problem)) and error.context_mark) or error.problem_mark
        raise Invalid(f"{source}, line {mark.line + 1}: this is not valid YAML: {_explain(error, text)}") from None
    except yaml.reader.ReaderError as error:
        if "control" in error.reason and (line := _line_of(error.character, content)):
            what = f"it holds the control character U+{error.character:04X}, as text from a terminal can"
            raise Invalid(f"{source}, line {line}: {what}; remove it") from None
        raise Invalid(f"{source} is not readable text ({error.reason}); save it as UTF-8") from None
    except UnicodeError:  # raised bare, for the percent escapes of a tag
        raise Invalid(f"{source}: a value that starts with ! is a YAML tag; put quotes around it") from None


def events(content: bytes | str) -> Iterator[Any]:
    import yaml

    found: Iterator[Any] = yaml.parse(content, yaml.CBaseLoader)
    return found


def _line_of(character: int, content: bytes) -> int | None:
    """None for a NUL, which more likely means another encoding."""
    at = content.find(chr(character).encode()) if character else -1
    return content.count(b"\n", 0, at) + 1 if at >= 0 else None


def _explain(error: "yaml.MarkedYAMLError", text: str) -> str:
    problem = str(error.problem)
    if error.context == "while scanning an anchor":
        return _ANCHOR_NAME
    rest = text[error.problem_mark.index :] if error.problem_mark else ""
    if rest.startswith("\t"):
        return "it has a tab; indent with spaces"
    if rest.startswith("`") and text.lstrip().startswith("```"):
        return "it is inside a Markdown fence; remove the lines with ```"
    if pasted := re.search(r"(?m)^ *(?:\w+:)?\xa0", text):
        line = text.count("\n", 0, pasted.start()) + 1
        return f"{problem}; line {line} has a no-break space, as text from a web page can; type a plain one"
    return next((f"{problem}; {advice}" for cause, advice in _ADVICE.items() if re.search(cause, problem)), problem)


def _typed(text: str) -> Any:
    """Inside a JSON Schema no model says what a value means, so there numbers and booleans are read as JSON's."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return json.loads(text) if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d\d?)?", text) else text


class _Builder:
    """Builds values from parser events, so that a limit is met before the work that it limits."""

    def __init__(self, content: bytes, source: str) -> None:
        import yaml

        self._events, self._kinds, self._source = events(content), yaml.events, source
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliases = self._nodes = 0

    def documents(self) -> list[Document]:
        found = []
        for event in self._events:
            if isinstance(event, self._kinds.DocumentStartEvent):
                first, self._document = next(self._events), Document(self._source)
                self._document.lines[""] = first.start_mark.line + 1
                self._document.data = self._value(first, ())
                found.append(self._document)
        return [document for document in found if document.data is not None]

    def _refuse(self, event: Any, message: str) -> Invalid:
        return Invalid(f"{self._source}, line {event.start_mark.line + 1}: {message}")

    def _value(self, event: Any, path: tuple[str, ...]) -> Any:
        before = self._nodes
        self._nodes += 1
        if len(path) > limits.YAML_DEPTH:
            raise self._refuse(event, f"nested too deeply; the limit is {limits.YAML_DEPTH} levels")
        value: Any
        if isinstance(event, self._kinds.AliasEvent):
            value = self._alias(event)
        elif event.tag is not None and not str(event.tag).endswith(":str"):
            raise self._refuse(event, "a value that starts with ! is a YAML tag; put quotes around it")
        elif isinstance(event, self._kinds.ScalarEvent):
            if event.anchor and not event.style and event.value.startswith((":", "?")):  # libyaml splits `&a:b` there
                raise self._refuse(event, _ANCHOR_NAME)
            value = None if not event.style and event.value in _NULLS else event.value
            if value is not None and not event.style and "output_schema" in path[:-1]:
                value = _typed(value)
        elif isinstance(event, self._kinds.SequenceStartEvent):
            value = [self._child(item, item, (*path, str(index))) for index, item in enumerate(self._items())]
        else:
            value = self._mapping(path)
        if self._nodes > limits.YAML_NODES:
            raise self._refuse(event, f"too many values, counting aliases; the limit is {limits.YAML_NODES:,}")
        if event.anchor and not isinstance(event, self._kinds.AliasEvent):
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _alias(self, event: Any) -> Any:
        self._aliases += 1
        if self._aliases > limits.YAML_ALIASES:
            raise self._refuse(event, f"too many aliases; the limit is {limits.YAML_ALIASES}")
        if event.anchor not in self._anchors:
            raise self._refuse(
                event, f"*{event.anchor} is an unknown alias; put quotes around a value that starts with *"
            )
        value, size = self._anchors[event.anchor]
        self._nodes += size
        return value

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), self._kinds.CollectionEndEvent):
            yield event

    def _child(self, named_at: Any, event: Any, path: tuple[str, ...]) -> Any:
        self._document.lines[".".join(path)] = named_at.start_mark.line + 1
        return self._value(event, path)

    def _mapping(self, path: tuple[str, ...]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merges = False
        for key in self._items():
            if not isinstance(key, self._kinds.ScalarEvent):
                raise self._refuse(key, "a key must be plain text; put quotes around a value that starts with {")
            if key.value in mapping:
                raise self._refuse(key, f"{key.value!r} is given twice")
            mapping[key.value] = self._child(key, next(self._events), (*path, snake(key.value)))
            merges |= key.value == "<<" and not key.style
        merged = mapping.pop("<<") if merges else []
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise Invalid(f"{self._source}: << merges mappings only")
            mapping = base | mapping
        return mapping


def write(documents: Sequence[Any], in_brackets: bool = False) -> str:
    import yaml

    text = yaml.dump_all(
        documents, Dumper=_writer(), default_flow_style=in_brackets, sort_keys=False, allow_unicode=True, width=1 << 30
    )
    # These reorder text on a screen. `_style` has put them in double quotes, where an escape means the same.
    return re.sub("[\u202a-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _style(text: str) -> str | None:
    if "\t" in text or visible(text) != text or text[:1].isspace() or re.fullmatch(r"[\d:]+", text):
        return '"'
    return "|" if "\n" in text else None if _typed(text) is text else "'"


@cache
def _writer() -> "type[yaml.SafeDumper]":
    """Not libyaml's, which escapes emoji and does not indent lists."""
    import yaml

    class Writer(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow)

        def analyze_scalar(self, scalar: str) -> Any:
            analysis = super().analyze_scalar(scalar)
            analysis.allow_block = True  # a prompt stays readable, though a line of it ends in a space
            return analysis

    Writer.add_representer(str, lambda to, text: to.represent_scalar("tag:yaml.org,2002:str", text, _style(text)))
    return Writer
