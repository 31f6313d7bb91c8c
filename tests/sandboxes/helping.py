import contextlib
import itertools
import os
import textwrap
from pathlib import Path

import psutil
from folders import write

from rota.testing import Reply

_numbers = itertools.count()


def start(person, **keys):
    return person.api.start(person.add(f"job-{next(_numbers)}", **keys)["id"])["id"]


def run(person, **keys):
    return person.api.wait(start(person, **keys))


def sh(person, command, **keys):
    """The output of a command that has to pass."""
    ended = run(person, command=textwrap.dedent(command), **keys)
    assert ended["status"] == "completed", ended["error"]
    return ended["output"]


def attempt(person, *calls, **keys):
    """What each call gave, in one turn of an agent's."""
    person.model.queue(Reply(calls=calls))
    ended = run(person, prompt="Try.", **keys)
    assert ended["status"] == "completed", ended["error"]
    return person.model.requests[-1].tool_results


def reach(server):
    """A command that says whether it can connect."""
    return f"curl -sfo /dev/null http://{server.address} && echo online || echo offline"


@contextlib.contextmanager
def opened(rota, *entries):
    """An admin's exceptions stand in for the internet."""
    rota.api.change_settings({"fetch_allow": list(entries)})
    try:
        yield
    finally:
        rota.api.change_settings({"fetch_allow": None})


def tool(library, name, file, code, front=""):
    write(library / "tools" / name / "TOOL.md", f"---\ndescription: For a test.\n{front}\n---\n")
    return write(library / "tools" / name / file, code).parent


class Sleepers:
    """Processes inside, which have other ids there. They are told by an argument that only they have."""

    def __init__(self):
        self.seconds = f"300.{os.getpid()}{next(_numbers)}"
        one = f"sleep {self.seconds}"
        self.left_behind = f"(setsid env -i {one} >/dev/null 2>&1 &); (trap '' TERM; exec {one} >/dev/null 2>&1) &"
        self.three = f"{self.left_behind} {one}"

    def __len__(self):
        lines = (process.info["cmdline"] or [""] for process in psutil.process_iter(["cmdline"]))
        return sum(Path(line[0]).name == "sleep" and line[1:] == [self.seconds] for line in lines)
