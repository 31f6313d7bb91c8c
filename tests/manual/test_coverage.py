"""No command that the manual gives outside a fenced block goes untried."""

import re
import shlex

import click
import pytest
from manual.pages import PAGES, examples
from manual.reader import NOT_RUN
from manual.sentences import mentioned, quoted

from rota.cli.main import rota as root_command


def run_by_tests():
    fenced = [example.command for page in PAGES for example in examples(page) if example.language == "sh"]
    return {*quoted(), *fenced} - set(NOT_RUN)


def parts(line):
    """A `rota` line's command, the subcommands that lead to it, and the words that are left."""
    command, path, words = root_command, [], shlex.split(re.sub(r"^rota( --(machine|folder) \S+)+", "rota", line))[1:]
    while isinstance(command, click.Group) and words and (inner := command.get_command(None, words[0])):
        command, path = inner, [*path, words.pop(0)]
    return command, path, words


def is_a_name(line):
    """It lacks what its command requires, so nobody could run it as it stands."""
    command, _, words = parts(line)
    needs_more = isinstance(command, click.Group) and not command.invoke_without_command
    return all(word.startswith("-") for word in words) and (needs_more or any(each.required for each in command.params))


def is_an_instance(line, name):
    path, flags = parts(name)[1], set(re.findall(r"(?<= )--?[a-z][a-z-]*", name))
    return parts(line)[1][: len(path)] == path and flags <= set(line.split())


def untried(mentions):
    run = run_by_tests()
    of_rota = [found[0] for line in run for found in re.finditer(r"\brota [^|>;)]*", line)]

    def is_tried(line, is_heading):
        if line.startswith("rota ") and (is_heading or is_a_name(line)):
            return any(is_an_instance(other, line) for other in of_rota)
        return line in run or line in NOT_RUN

    return sorted({line for line, is_heading in mentions if not is_tried(line, is_heading)})


def test_each_command_in_a_sentence_a_table_or_the_reference_is_run():
    mentions = set(mentioned())

    assert {("rota inbox", False), ("rota inbox", True), ("uv build", False)} <= mentions
    assert untried(mentions) == [], "Run each with `typed` or `as_written`, as tests/manual/test_sentences.py does."


@pytest.mark.parametrize(
    "line", ["rota stats --period 7d", "rota why JOB", "rota why --nonsense", "rota library nonsense", "uv cache clean"]
)
def test_a_new_one_is_noticed(line):
    assert untried([(line, False), ("rota why", False)]) == [line]


def test_what_is_excused_is_still_in_the_manual():
    given = {line for line, _ in mentioned()} | {example.command for page in PAGES for example in examples(page)}

    assert set(NOT_RUN) <= given
