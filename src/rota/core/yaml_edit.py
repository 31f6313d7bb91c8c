"""Changes YAML that a person keeps. Only the text of what changes is touched: comments and layout stay."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from yaml import events

from rota.core import yaml_text
from rota.core.values import snake


@dataclass
class _Entry:
    key: str  # as typed
    indent: int
    start: int
    end: int


@dataclass
class _Collection:
    in_brackets: bool
    indent: int
    end: int
    entries: list[_Entry] = field(default_factory=list)  # of a mapping


def edited(content: bytes, changes: Mapping[str, Any]) -> bytes:
    """The file holds one mapping. None removes a key. Aliases and braces can defeat this, so check the result."""
    encoding = json.detect_encoding(content)  # YAML's rule is JSON's
    text = content.decode(encoding)
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    entries = _collections(text, 0)[0].entries
    last, present = entries[-1], {snake(entry.key) for entry in entries}
    added = [(key, value) for key, value in changes.items() if key not in present and value is not None]
    at = text.index("\n", last.end) + 1
    text = text[:at] + "".join(" " * last.indent + _lines(*pair, last.indent, "") for pair in added) + text[at:]
    for entry in reversed(entries):
        if (key := snake(entry.key)) in changes:
            text = _replaced(text, entry, changes[key])
    return text.replace("\n", newline).encode(encoding)


def with_lists(text: str, key: str, lists: Mapping[int, list[str]]) -> str:
    """The text holds a list of mappings. Sets the key in those at these positions. Check the result, as above."""
    pieces, at = [], 0
    for position, item in enumerate(_collections(text := text.removesuffix("\n") + "\n", 1)):
        if position not in lists:
            continue
        value, last = yaml_text.write([lists[position]], in_brackets=True).rstrip(), item.entries[-1]
        if entry := next((entry for entry in item.entries if snake(entry.key) == key), None):
            start, end, new = entry.start, entry.end, f"{entry.key}: {value}"
        elif item.in_brackets:
            start, end, new = last.end, last.end, f", {key}: {value}"
        else:
            start = end = text.index("\n", last.end)
            new = f"\n{' ' * last.indent}{key}: {value}"
        pieces += [text[at:start], new]
        at = end
    return "".join([*pieces, text[at:]])


def with_item(text: str, item: Mapping[str, Any]) -> str:
    """The text holds a list of mappings, and this one is put last. Check the result, as above."""
    whole, end = _collections(text, 0)[0], _collections(text, 1)[-1].end
    if whole.in_brackets:
        return f"{text[:end]}, {yaml_text.write([item], in_brackets=True).rstrip()}{text[end:]}"
    return text.removesuffix("\n") + "\n" + textwrap.indent(yaml_text.write([[item]]), " " * whole.indent)


def _collections(text: str, level: int) -> list[_Collection]:
    """Those that lie inside `level` others."""
    found: list[_Collection] = []
    depth, nodes = -level, 0
    for event in yaml_text.events(text):
        start, end, column = event.start_mark.index, event.end_mark.index, event.start_mark.column
        if depth == 0 and isinstance(event, events.CollectionStartEvent):
            found.append(_Collection(bool(event.flow_style), column, end))
            nodes = 0
        elif depth > 0:
            is_last, entries = depth == 1 and isinstance(event, events.CollectionEndEvent), found[-1].entries
            if depth == 1 and not is_last:
                if nodes % 2 == 0 and isinstance(event, events.ScalarEvent):
                    entries.append(_Entry(event.value, column, start, end))
                nodes += 1
            # A block's last event lies past the comments that follow it, but covers no text.
            if end > start or isinstance(event, events.ScalarEvent):
                while text[end - 1].isspace():
                    end -= 1
                found[-1].end = end
                if entries and not is_last:
                    entries[-1].end = end
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
    return found


def _replaced(text: str, entry: _Entry, value: Any) -> str:
    comment, _, after = text[entry.end :].partition("\n")
    if value is not None:
        return text[: entry.start] + _lines(entry.key, value, entry.indent, comment) + after
    if comment.strip():
        return f"{text[: entry.start]}{comment.strip()}\n{after}"
    return text[: entry.start - entry.indent] + after


def _lines(key: str, value: Any, indent: int, comment: str) -> str:
    first, *rest = yaml_text.write([{key: value}]).removesuffix("\n").removesuffix("\n...").split("\n")
    return "".join([f"{first}{comment}\n", *(f"{' ' * indent}{line}\n" for line in rest)])
