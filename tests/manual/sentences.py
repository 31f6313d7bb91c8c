"""The commands that the manual gives in a sentence or a table, and how a test runs one.

A test quotes the command in a call of `typed` or `as_written`. test_coverage.py fails if none does.
"""

import re
import shlex
from functools import cache

from manual.pages import CHECKOUT, PAGES, tokens

_PROGRAMS = (
    "rota|uv|pi|python|temporal|ssh|git|gh|curl|npm|docker|podman|sudo|systemctl|journalctl|loginctl|launchctl|sqlite3"
)
_COMMAND = re.compile(rf"([A-Z_]+=\S+ )*({_PROGRAMS}) .+|\.ci/\S+")
_PLACEHOLDER = re.compile(r"\[([A-Z_]+)\]|(?<![\w$-])([A-Z][A-Z_]*)\b")


def mentioned():
    """Yields each command, and whether it is a heading, which only names one."""
    for page in PAGES:
        is_heading = False
        for token in tokens(page):
            is_heading = {"heading_open": True, "heading_close": False}.get(token.type, is_heading)
            if token.type == "code_inline" and _COMMAND.fullmatch(token.content):
                yield token.content, is_heading


@cache
def quoted():
    """The commands that tests run with the two functions below."""
    sources = "".join(file.read_text("utf-8") for file in (CHECKOUT / "tests").rglob("test_*.py"))
    return set(re.findall(r'\b(?:typed|as_written)\(\s*(?:\w+,\s*)?"([^"]+)"', sources))


def as_written(line, **values):
    """Its words, with a value for each one in capitals. One in brackets may be left out."""

    def value(found):
        if found[1] and found[1] not in values:
            return ""
        return shlex.quote(str(values[found[1] or found[2]]))

    return shlex.split(_PLACEHOLDER.sub(value, line))


def typed(who, line, prints, code=0, input=None, env=None, **values):
    """Runs a `rota` command, which must print something that fits the pattern. Returns the match."""
    done = who.cli(*as_written(line, **values)[1:], code=code, input=input, env=env)
    found = re.search(prints, done.stdout + done.stderr, re.DOTALL)
    assert found, f"`{line}` prints something else:\n{done.stdout}{done.stderr}"
    return found
