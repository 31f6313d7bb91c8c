"""How a result is laid out in the columns that runs and steps share."""

import orjson

from rota.core.result import Result
from rota.core.usage import Usage
from rota.store.database import Row

USAGE = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_micros", "usage_partial")


def result_columns(result: Result) -> dict[str, object]:
    usage = result.usage
    figures = usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cost_micros, usage.partial
    texts = {
        name: getattr(result, name) for name in ("reason", "error", "output", "model", "thinking", "verdict", "summary")
    }
    texts["data"] = None if result.data is None else orjson.dumps(result.data).decode()
    return texts | dict(zip(USAGE, figures, strict=True))


def usage_of(row: Row) -> Usage:
    input, output, cache_read, cache_write, cost, partial = (row[name] for name in USAGE)
    return Usage(input, output, cache_read, cache_write, cost, bool(partial))
