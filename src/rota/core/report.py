"""The verdict that an agent gives with its `report` tool."""

from collections.abc import Mapping
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, Field

from rota.core import effort, limits, values
from rota.core.errors import Invalid
from rota.core.validation import checked
from rota.core.views import Verdict

# Models fill in keys that they have no use for. A blank one must not hide the summary, or wipe the memory.
_UnlessBlank = AfterValidator(lambda text: text if text and text.strip() else None)


class Report(values.Keys):
    status: Annotated[Verdict, values.Word]
    summary: Annotated[str, Field(max_length=limits.SUMMARY_CHARS), values.Text]
    text: Annotated[str | None, _UnlessBlank] = None
    data: Any = None
    remember: Annotated[Annotated[str, Field(max_length=limits.MEMORY_CHARS)] | None, _UnlessBlank] = None


def read_report(arguments: Mapping[str, Any], schema: dict[str, Any] | None, timer: effort.Timer) -> Report:
    """Raises Invalid, in words that let the agent mend its call."""
    report = checked(Report, arguments)
    try:
        size = len(orjson.dumps(report.data))
    except orjson.JSONEncodeError as error:
        raise Invalid.field("data", str(error)) from None
    if size > limits.DATA_BYTES:
        raise Invalid.field("data", f"is too large; the limit is {limits.DATA_BYTES:,} bytes")
    if schema is not None and report.data is None and report.status in ("ok", "attention"):
        raise Invalid.field("data", "is required, and must fit the schema in your instructions")
    if schema is not None and report.data is not None:
        _require_fit(report.data, schema, timer)
    return report


def _require_fit(data: Any, schema: dict[str, Any], timer: effort.Timer) -> None:
    import jsonschema
    import referencing.exceptions

    # An empty registry, or a `$ref` would be fetched from the network.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    try:
        with timer():  # a `pattern` can backtrack without end
            error = jsonschema.exceptions.best_match(validator.iter_errors(data))
    except effort.TooCostly as failure:
        raise Invalid(f"The data cannot be checked against the output_schema: {failure}") from None
    except (referencing.exceptions.Unresolvable, RecursionError) as failure:
        raise Invalid(f"The output_schema has a $ref that leads nowhere: {failure}") from None
    if error:
        raise Invalid.field(".".join(["data", *map(str, error.absolute_path)]), error.message[:500])


def read_schema(value: Any) -> Any:
    """A JSON Schema, or the JSON text of one."""
    import jsonschema

    try:
        schema = orjson.loads(value) if isinstance(value, str) else value
        if len(orjson.dumps(schema)) > limits.SCHEMA_BYTES:
            raise ValueError(f"is too large; the limit is {limits.SCHEMA_BYTES:,} bytes")
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"is not a JSON Schema: at {error.json_path}, {error.message[:200]}") from None
    except (RecursionError, orjson.JSONEncodeError):
        raise ValueError("is nested too deeply") from None
    return schema
