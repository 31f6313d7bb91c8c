"""The kinds of value in a definition. Each accepts the ways that people write it, and keeps one spelling."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from rota.core import limits
from rota.core.cron import parse_cron
from rota.core.errors import Invalid
from rota.core.globs import checked_glob
from rota.core.times import duration_words, parse_duration, parse_time_of_day, parse_zone, short_duration


def snake(word: Any) -> Any:
    """`Read-Only`, `readOnly` and `READ ONLY` are all `read_only`."""
    if not isinstance(word, str):
        return word
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", word.strip()).lower()


def plain_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    plain = {}
    for key, value in data.items():
        if snake(key) in plain:
            raise Invalid.field(snake(key), "is given twice")
        plain[snake(key)] = value
    return plain


class Keys(BaseModel):
    """A mapping that users write. An unknown key is refused, and a key with no value counts as left out."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True, serialize_by_alias=True
    )

    @classmethod
    @cache
    def fields_as_written(cls) -> dict[str, FieldInfo]:
        """The fields, by the names that users write."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        return {
            key: value
            for key, value in plain_keys(data).items()
            if value is not None or key not in cls.fields_as_written()
        }


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character")
    if not text.strip():
        raise ValueError("is empty")
    return text.replace("\r\n", "\n").strip("\n")


def _name(text: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not name.strip(".") or any(unicodedata.category(char) == "Cc" for char in name):
        raise ValueError("needs at least one visible character besides dots, and no control characters")
    return name


def _duration(shortest: timedelta, longest: timedelta = limits.LONGEST_DURATION) -> AfterValidator:
    def check(text: str) -> str:
        duration = parse_duration(text)
        if duration < shortest:
            raise ValueError(f"{text!r} is too short; the least is {duration_words(shortest)}")
        if duration > longest:
            raise ValueError(f"{text!r} is too long; the most is {longest // timedelta(hours=1)} hours")
        return short_duration(duration)

    return AfterValidator(check)


def _cron(text: str) -> str:
    expression = " ".join(text.split())
    parse_cron(expression, ZoneInfo("UTC"))
    return expression


def _time_of_day(text: str) -> str:
    at = parse_time_of_day(text)
    return at.isoformat("seconds" if at.second else "minutes")


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is not a variable's name; use letters, digits and _, like GITHUB_TOKEN")
    if name.upper().startswith("ROTA_"):
        raise ValueError("names that start with ROTA_ are Rota's own")
    return name


def fits_a_variable(value: str) -> bool:
    return "\0" not in value and len(value.encode(errors="replace")) <= limits.VARIABLE_BYTES


def require_identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*(-[A-Za-z0-9_]+)*", name) or len(name) > 40:
        raise ValueError(
            f"{name[:100]!r} will not do as a name here: use up to 40 letters, digits, _ and -, from a letter on"
        )
    return name


def require_label(label: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", label):
        raise ValueError(f"{label[:100]!r} will not do: use up to 63 letters, digits, _, . and -, like gpu")
    return label


def from_json(value: Any) -> Any:
    """A flag or a form gives a list or a mapping as JSON."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("must be a list or a mapping; in a flag, write it as JSON") from None


def as_mapping(value: Any) -> Any:
    """Also from `NAME=VALUE`, as repeated flags give it."""
    items = as_list(value)
    if isinstance(items, list) and all(isinstance(item, str) and re.match(r"[\w-]+=", item) for item in items):
        return dict(item.split("=", 1) for item in items)
    return from_json(items[0] if isinstance(items, list) and len(items) == 1 else value)


def _bounded(value: Any) -> Any:
    try:
        if len(orjson.dumps(value)) > limits.ARGUMENT_BYTES:
            raise ValueError(f"is too large; the limit is {limits.ARGUMENT_BYTES:,} bytes")
    except orjson.JSONEncodeError:
        raise ValueError("is nested too deeply, or holds a number that is too large") from None
    return value


def _variable_text(value: Any) -> Any:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = AfterValidator(_text)
Word = BeforeValidator(snake)
Short = Annotated[str, Field(max_length=limits.VALUE_CHARS), Text, AfterValidator(str.strip)]
Name = Annotated[str, Field(max_length=limits.NAME_CHARS), AfterValidator(_name)]
Label = Annotated[Short, AfterValidator(require_label)]
Description = Annotated[str, Field(max_length=limits.DESCRIPTION_CHARS), Text]
Prompt = Annotated[str, Field(max_length=limits.PROMPT_CHARS), Text]
Command = Annotated[str, Field(max_length=limits.COMMAND_CHARS), Text]
Message = Annotated[str, Field(max_length=limits.NOTIFY_CHARS), Text]
FilePath = Annotated[str, Field(max_length=limits.PATH_CHARS), Text]
Duration = Annotated[Short, _duration(timedelta())]
Interval = Annotated[Short, _duration(limits.SHORTEST_INTERVAL)]
Timeout = Annotated[Short, _duration(timedelta(milliseconds=100), limits.LONGEST_TIMEOUT)]
CronText = Annotated[Short, AfterValidator(_cron)]
TimeOfDay = Annotated[Short, AfterValidator(_time_of_day)]
Zone = Annotated[Short, AfterValidator(lambda name: parse_zone(name).key)]
Paths = Annotated[list[FilePath], Field(max_length=limits.LIST_ITEMS), BeforeValidator(as_list)]
Glob = Annotated[FilePath, AfterValidator(checked_glob)]
Globs = Annotated[list[Glob], Field(max_length=limits.LIST_ITEMS), BeforeValidator(as_list)]
Names = Annotated[list[Short], Field(max_length=limits.LIST_ITEMS), BeforeValidator(as_list)]
Variable = Annotated[Short, AfterValidator(_variable)]
Variables = Annotated[list[Variable], Field(max_length=limits.LIST_ITEMS), BeforeValidator(as_list)]
Patience = Annotated[Short, _duration(limits.SHORTEST_DELAY)]
Identifier = Annotated[str, AfterValidator(require_identifier)]
Arguments = Annotated[dict[str, Any], BeforeValidator(as_mapping), AfterValidator(_bounded)]
Environment = Annotated[
    dict[Variable, Annotated[str, Field(max_length=limits.COMMAND_CHARS), BeforeValidator(_variable_text)]],
    Field(max_length=limits.LIST_ITEMS),
    BeforeValidator(as_mapping),
]
