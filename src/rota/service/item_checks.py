"""What would go wrong if an item were used. None of its code is run."""

import ast
import asyncio
import re
import warnings
from pathlib import Path

from rota.core import tiers
from rota.core.definition import Definition
from rota.core.errors import Invalid
from rota.core.expansion import expand
from rota.core.items import Routine, Skill, Tool
from rota.core.views import ItemKind
from rota.library.items import ENTRY_FILES, Item, digest_of, line_end_problem
from rota.library.shelf import Shelf
from rota.runners.runtime import Runtime
from rota.service import secrets
from rota.service.context import Context

# Parses the file, and runs none of it. The error's stack starts with a colon and the line's number.
_PARSE_TYPESCRIPT = """try {
  const code = require("node:fs").readFileSync(0, "utf8");
  require("node:module").stripTypeScriptTypes(code, { mode: "transform" });
} catch (error) {
  const line = parseInt(error.stack.slice(1)) || 1;
  if (error.code === "ERR_INVALID_TYPESCRIPT_SYNTAX") console.log(`line ${line}: ${error.message}`);
}"""


def all_of(shelf: Shelf, kind: ItemKind) -> list[Item]:
    return [item for namesakes in shelf.named(kind).values() for item in namesakes]


async def problems(ctx: Context, item: Item, shelf: Shelf) -> list[str]:
    if item.problem:
        return [item.problem]
    try:
        await asyncio.to_thread(digest_of, item)
        await asyncio.to_thread(used_by, item, shelf)
    except Invalid as error:
        return [error.message.removeprefix("uses: ")]
    if not isinstance(item.front, Tool):
        return []
    stored = ctx.vault.entries("secret")
    needed = item.front.secrets if shelf.outlook.person.id == ctx.actor.user else []  # another's are not ours to know
    found = [f"secrets: {secrets.missing(ctx, 'secret', name)}" for name in needed if name not in stored]
    return found + await _code_problems(ctx, item, item.front.language or "")


async def _code_problems(ctx: Context, item: Item, language: str) -> list[str]:
    """The parsers are handed the code, and open no file of the item's."""
    entry = Path(item.folder, ENTRY_FILES[language])
    try:
        code = await asyncio.to_thread(item.files.read, entry.name)
    except OSError as error:
        return [f"{entry} cannot be read: {error.strerror}"]
    if language == "bash":
        if problem := line_end_problem(entry, code):
            return [problem]
        done = await ctx.local.program(["bash", "--norc", "-n"], ctx.home.root, code, seconds=10)
        return [] if done.ok else [re.sub(r"(?m)^\S*bash(?=: )", lambda _: str(entry), done.stderr)]
    if language == "typescript":
        argv = [str(Runtime(ctx.settings).node), "-e", _PARSE_TYPESCRIPT]
        done = await ctx.local.program(argv, ctx.home.root, code, seconds=30)
        if done.stdout or not done.ok:
            return [f"{entry}, {done.stdout.strip()}" if done.ok else f"{entry} was not checked: {done.stderr}"]
    elif problem := await asyncio.to_thread(_python_problem, entry, code):
        return [problem]
    return [] if b"execute" in code or b"*" in code else [f"{entry} has no `execute` function"]


def _python_problem(entry: Path, code: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError as error:
        return f"{entry}, line {error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{entry} cannot be read: {error}"
    return None


def used_by(item: Item, shelf: Shelf) -> list[Item]:
    """All that a task or workflow names, directly or not."""
    if not isinstance(item.front, Routine):
        return []
    shelf = shelf.preferring(item)
    expand(Definition.read({"name": "check", "uses": item.name, "tier": item.front.tier}, "UTC"), shelf)
    return [other for key, other in shelf.used.items() if key != item.key]


def powers(item: Item) -> list[str]:
    """What it may do outside a sandbox, for one who is about to let it in."""
    front, notes = item.front, []
    if isinstance(front, Tool):
        notes.append(f"Its {front.language} code runs with all the rights of this account.")
        notes += [f"It is given the secret {name}." for name in front.secrets]
        notes += ["It reaches the network even from a sandbox."] if front.network else []
        notes += ["It says that it only reads, so agents of every tier may call it."] if front.read_only else []
    elif isinstance(front, Skill):
        notes.append("Every open Pi is offered its instructions, and may run its scripts.")
    elif isinstance(front, Routine):
        if any(step.command or step.tool or step.uses for step in front.steps or ()):
            notes.append("Its steps run commands or code.")
        if not front.steps or any(step.prompt for step in front.steps):
            notes.append(f"Its agent {tiers.WORDS[front.tier]}.")
    return notes
