"""The text of a form field that holds YAML."""

import json
from functools import lru_cache
from typing import Any

from rota.core import yaml_text
from rota.core.errors import Invalid


def read_yaml(key: str, text: str) -> yaml_text.Document:
    try:
        documents = yaml_text.read(text.encode(), "This")
    except Invalid as error:
        raise Invalid.field(key, error.message.replace("This, line", "Line")) from None
    if len(documents) > 1:
        raise Invalid.field(key, "takes one YAML document; remove the line with ---")
    return documents[0] if documents else yaml_text.Document("This")


def as_yaml(value: Any) -> str:
    return _json_as_yaml(json.dumps(value))


@lru_cache(maxsize=16)  # a thousand steps take a tenth of a second, and a live page asks again and again
def _json_as_yaml(source: str) -> str:
    return yaml_text.write([json.loads(source)])
