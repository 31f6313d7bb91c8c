"""Follows a page of the manual from top to bottom, as its reader would.

| Block | What is done with it |
|---|---|
| `sh` | Each line is run, and must exit 0 |
| `console` | The same, and it must print what is shown |
| `yaml` | Checked against the published schema, and applied |
| `toml` | Added to `config.toml`, and the daemon is started anew |
| `python` | Run |
| One with a path after its language | Saved: an item's file in the library, any other in the workspace |

A test carries out any other block itself, with `take`. A block that is left over fails the test.
A `uv run` line is passed over if another test runs it `as_written`, as the long ones do.
"""

import contextlib
import json
import re
import shlex
import subprocess
import sys
from collections import deque
from pathlib import Path

import jsonschema
import yaml
from folders import write
from harness import ROTA
from manual.pages import DOCS, examples
from manual.sentences import quoted

# The examples that no test runs as they are written, by their first line.
NOT_RUN = {
    ".ci/run": "It is what runs the tests.",
    "abi <abi/4.0>,": "An AppArmor profile. Only Ubuntu's kernel and parser take it, and it changes the machine.",
    "uv run python -m benchmarks": "It needs a quiet machine for minutes. test_benchmarks.py runs it with --quick.",
    "uv run python -m benchmarks.wide": "The same.",
    "uv run python -m stress": "It takes longer than all the tests. test_stress.py runs each part at a small size.",
}
_ADDRESS = re.compile(r"https?://\S+|127\.0\.0\.1:\d+")
_RUN_ID = re.compile(r"\b[0-9a-f]{14}\b")
_NEEDS_A_SHELL = re.compile(r"[^#]*[$`<>|&;]")


class Reader:
    def __init__(self, rota, page):
        self.rota, self.page, self.left = rota, page, deque(examples(page))
        self.swaps = {}  # the page's addresses and placeholders, and the test's own in their place
        self.answers = {}  # what is typed when a command asks, by how the command starts
        self.people = {}  # who types the commands of a block, by its label
        self.programs = Path(ROTA).parent
        self.said, self.applied = "", []

    def follow(self, until=None):
        """Goes on to the end, or stops before the example that holds `until`. Returns what was printed."""
        start = len(self.said)
        while self.left and not (until and until in self.left[0].text):
            self.step()
        assert self.left or not until, f"{self.page} has no further example with {until!r}"
        return self.said[start:]

    def take(self, holding):
        """Follows the page up to an example, and hands that to the test."""
        self.follow(until=holding)
        return self._swapped(self.left.popleft().text)

    def step(self):
        example = self.left.popleft()
        if example.command in NOT_RUN or (example.command.startswith("uv run ") and example.command in quoted()):
            return
        text = self._swapped(example.text)
        if example.language == "sh":
            self._command(text, example)
        elif example.label:
            is_item = example.label.startswith(("skills/", "tools/", "tasks/", "workflows/"))
            write((self.rota.home.library if is_item else self.rota.workspace) / example.label, text)
        else:
            ways = {"yaml": self._apply, "toml": self._configure, "python": self._python}
            assert example.language in ways, f"{self.page}: its test does nothing with this block:\n{text}"
            ways[example.language](text)

    def run_each(self, *but):
        """Runs the page's automations to completion. Returns the runs by name."""
        runs = {name: self.rota.run(name) for name in self.applied if name not in but}
        assert {name: run["error"] for name, run in runs.items() if run["status"] != "completed"} == {}
        return runs

    def shell(self, script, who=None, **options):
        who = who or self.rota
        env = who.env | {"PATH": f"{self.programs}:{who.env['PATH']}"}
        options = {"cwd": who.workspace, "env": env, "input": ""} | options
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def script(self, name, body):
        """One of the reader's own, which the page takes for granted."""
        write(self.rota.workspace / name, f"#!/bin/bash\n{body}\n").chmod(0o755)

    def stand_in(self, program, body):
        """For a program that would reach beyond the test. Runs find it through the login profile."""
        write(self.rota.folder / "bin" / program, f"#!/bin/bash\n{body}\n").chmod(0o755)
        write(self.rota.user_home / ".bash_profile", f"PATH={self.rota.folder}/bin:$PATH")

    def start_repository(self, commits=1):
        self.shell("git init; git config user.name Test; git config user.email test@example.org; git add -A")
        self.shell("git commit --allow-empty -m Work;" * commits)

    def _swapped(self, text):
        swaps = {"http://127.0.0.1:7682": getattr(self.rota, "url", "")} | self.swaps
        theirs = re.compile("|".join(map(re.escape, swaps)))
        stray = [address for address in _ADDRESS.findall(text) if not theirs.search(address)]
        assert not stray, f"{self.page}: its test must put an address of its own in place of {stray}"
        return theirs.sub(lambda found: str(swaps[found[0]]), text)

    def _command(self, line, example):
        who = self.people[example.label] if example.label else self.rota
        typed = next((text for start, text in self.answers.items() if line.startswith(start)), "")
        if line.startswith("rota ") and self.programs == Path(ROTA).parent and not _NEEDS_A_SHELL.match(line):
            words = shlex.split(line.replace(" ~/", f" {who.user_home}/"), comments=True)
            said = who.cli(*words[1:], input=typed).stdout  # a fork, which costs less
        else:
            said = self.shell(line, who, input=typed)
        if example.shown:
            same = _RUN_ID.sub("ID", said.strip()) == _RUN_ID.sub("ID", example.shown)
            assert same, f"{self.page}: `{line}` prints something else:\n{said}"
        self.said += said

    def _apply(self, text):
        for definition in yaml.load_all(text, yaml.CSafeLoader):
            jsonschema.validate(definition, json.loads((DOCS / "automation.schema.json").read_text()))
            self.applied.append(definition["name"])
        self.rota.cli("apply", "-", input=text)

    def _configure(self, text):
        self.rota.home.create()
        with open(self.rota.home.config, "a") as config:
            config.write(text)
        self.rota.restart()

    def _python(self, text):
        self.said += self.shell(shlex.join([sys.executable, "-c", text]))


@contextlib.contextmanager
def serving(rota, line):
    """A command that stays in the foreground. Yields the first line that it prints."""
    argv = [ROTA, *shlex.split(line, comments=True)[1:]]
    with subprocess.Popen(argv, env=rota.env, cwd=rota.workspace, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.terminate()


@contextlib.contextmanager
def reading(rota, page):
    """Each page that has a block is read by exactly one test: test_text.py looks for these calls."""
    reader = Reader(rota, page)
    try:
        yield reader
    finally:
        if not rota.process and rota.home.root.exists():
            rota.cli("down")  # one that the page started
    assert not reader.left, f"{page}: its test stops before:\n{reader.left[0].text}"
