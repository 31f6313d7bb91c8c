"""`rota pi`: Rota's package for the person's own Pi."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import click

from rota.cli.common import json_option
from rota.cli.installing import ROTA, installed_runtime
from rota.cli.pi import become_pi
from rota.cli.terminal import answer, print_json, say
from rota.core.errors import Refused
from rota.home import Home, write_private
from rota.runners.pi.launch import PI_PACKAGE


def _folder(home: Home) -> Path:
    """Pi remembers a package by its path, so it gets a copy that stays put when Rota's own files move."""
    return home.root / "pi-package"


def _write(home: Home) -> None:
    sources = [PI_PACKAGE / "schedule_tool.json", *(PI_PACKAGE / "interactive").rglob("*.*")]
    manifest = {"extensions": ["./interactive/rota.ts"], "skills": ["./interactive/skills"]}
    files = {str(source.relative_to(PI_PACKAGE)): source.read_bytes() for source in sources} | {
        "installation.json": json.dumps({"home": str(home.root), "command": ROTA}).encode(),
        "package.json": json.dumps({"name": "rota", "private": True, "type": "module", "pi": manifest}).encode(),
    }
    wanted = {_folder(home) / name: content for name, content in files.items()}
    for path, content in wanted.items():
        if not path.exists() or path.read_bytes() != content:
            write_private(path, content)
    for path in list(_folder(home).rglob("[!.]*")):
        if path.is_file() and path not in wanted:
            path.unlink(missing_ok=True)


def refresh(home: Home) -> None:
    """Brings an installed copy up to this Rota."""
    if _folder(home).exists():
        _write(home)


def _tell_pi(action: str, home: Home) -> None:
    """Pi changes its own settings, under its own lock."""
    runtime = installed_runtime()
    done = subprocess.run(
        [runtime.node, runtime.pi, action, _folder(home)],
        env=runtime.environment(os.environ),
        cwd=home.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    said = (done.stderr or done.stdout).strip()
    if done.returncode and not (action == "remove" and "No matching package" in said):
        raise Refused(f"Pi could not {action} the package: {said}")


@click.group("pi")
def pi_command() -> None:
    """Add Rota to your own Pi, or take it out."""


@pi_command.command()
@json_option
def install(as_json: bool) -> None:
    """Give Pi the schedule tool, Rota's notices and your library."""
    home = Home.from_environment()
    home.create()
    _write(home)
    _tell_pi("install", home)
    if as_json:
        print_json({"installed": True, "path": str(_folder(home))})
    else:
        say("Rota is in Pi. Start Pi, or /reload an open one, and ask it to schedule something.")
        if not shutil.which("pi"):
            say("There is no `pi` on your PATH. `rota pi start` starts the one that Rota installed.")


@pi_command.command()
@click.option("--json", "as_json", is_flag=True, help="Print the command instead of running it.")
def start(as_json: bool) -> None:
    """Start the Pi that Rota installed, in this folder."""
    become_pi(as_json=as_json)


@pi_command.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Take the package out of Pi. Jobs go on running."""
    home = Home.from_environment()
    home.create()
    _tell_pi("remove", home)
    if _folder(home).exists():
        shutil.rmtree(_folder(home))
    answer(as_json, {"installed": False, "path": str(_folder(home))}, "Rota is not in Pi any more.")
