"""Which scripts a `check` runs. If the agent has changed one, that the check passed is only the agent's word."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby, pairwise

EDITED = "The agent changed a script that its check runs, so the check proves nothing. Read the change."
_BEFORE_A_COMMAND = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|!|\{|if|elif|then|else|while|until|do|env|exec|nice|time|timeout|npx|uv|poetry|run"
)
_SHELL = re.compile(r"(ba|da|z|k)?sh")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|source|\.|python[\d.]*|node|tsx|deno|bun|ruby|perl|php|Rscript")
# With these, the files that follow are only looked over, or are given to a test runner.
_RUNS_NO_SCRIPT = re.compile(r"-m.*|-[cn]|-l|--check|--test|test|check|lint|fmt")
_TAKES_A_VALUE = re.compile(r"-[a-z]*o|-[OXWI]|--(project|with|python|require|import)")
_DEEPEST = 3  # of shells in shells


def scripts_of(check: str, depth: int = 0) -> list[str]:
    """From the workspace. Not the files that a program is only given: those are what the agent was meant to change."""
    scripts: list[str] = []
    folder = ""
    for program, *arguments in _commands(check):
        found: list[str] = []
        if program == "cd":
            folder = posixpath.join(folder, *arguments[-1:])
        elif _INTERPRETER.fullmatch(name := posixpath.basename(program)):
            found = _given_to(name, arguments, depth)
        elif "/" in program or program.endswith(".py"):  # as after `uv run`
            found = [program]
        # In the workspace too, because a `cd` may have ended with its subshell.
        scripts += [posixpath.join(start, script) for script in found for start in sorted({"", folder})]
    return scripts


def _commands(check: str) -> Iterator[list[str]]:
    """Each from its program on."""
    lexer = shlex.shlex(check.replace("\\\n", "").replace("\n", "\n;"), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = check.split()
    for is_between, group in groupby(words, lambda word: not word.strip(";&|()")):
        kept = (word for before, word in pairwise(["", *group]) if not _TAKES_A_VALUE.fullmatch(before))
        if not is_between and (command := list(dropwhile(_BEFORE_A_COMMAND.fullmatch, kept))):
            yield command


def _given_to(interpreter: str, arguments: list[str], depth: int) -> list[str]:
    for place, word in enumerate(arguments):
        if _SHELL.fullmatch(interpreter) and re.fullmatch("-[a-z]*c", word) and depth < _DEEPEST:
            return scripts_of("".join(arguments[place + 1 : place + 2]), depth + 1)
        if _RUNS_NO_SCRIPT.fullmatch(word) and not (word == "-l" and _SHELL.fullmatch(interpreter)):
            break
        if word not in ("<", "run") and not word.startswith("-"):
            return [word]
    return []
