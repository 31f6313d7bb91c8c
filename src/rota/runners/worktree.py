"""A fresh git worktree for one run. Its changes end on a branch, and the user's checkout is left alone."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path

from rota.core import limits
from rota.core.redact import Redactor
from rota.core.sandbox import Sandbox
from rota.core.states import Reason
from rota.disk import Disk
from rota.home import Home, write_private
from rota.runners.git import git_command
from rota.runners.job import StepFailure
from rota.runners.local import LocalExecutor

_GIT = git_command("commit.gpgSign=false", "gc.auto=0", "maintenance.auto=false")
_IDENTITY = ("-c", "user.name=Rota", "-c", "user.email=rota@localhost")


def diff_path(folder: Path) -> Path:
    return folder / "changes.diff"


async def _git(local: LocalExecutor, sandbox: Sandbox | None, cwd: Path, *arguments: str) -> str:
    done = await local.program([*_GIT, *arguments], cwd, sandbox=sandbox)
    if not done.ok:
        raise StepFailure(Reason.WORKTREE, f"git failed in {cwd}: {done.stderr}")
    return done.stdout.removesuffix("\n")


async def base_of(local: LocalExecutor, workspace: Path, sandbox: Sandbox | None) -> tuple[str, str]:
    """The workspace's place in its repository, and the commit that a worktree would start from."""
    try:
        said = await _git(local, sandbox, workspace, "rev-parse", "--show-prefix", "HEAD")
    except StepFailure as failure:
        raise StepFailure(Reason.WORKTREE, f"A worktree needs a git repository with a commit. {failure}") from None
    prefix, _, commit = said.rpartition("\n")
    return prefix.lstrip("/"), commit  # what is said inside a sandbox must not name a folder outside


class Worktree:
    """A sandboxed run's git runs in its sandbox, because the repository's settings can name programs."""

    def __init__(self, home: Home, local: LocalExecutor, run_id: str, sandbox: Sandbox | None = None) -> None:
        self._home, self._local, self._run_id, self._sandbox = home, local, run_id, sandbox
        self._folder = home.run_folder(run_id)
        self._record = self._folder / "worktree.json"  # lets the next daemon close it after a crash

    @property
    def _path(self) -> Path:
        return self._path_in(self._sandbox)

    def _path_in(self, sandbox: Sandbox | None) -> Path:
        return (self._home.user_worktrees(sandbox.quarters) if sandbox else self._home.worktrees) / self._run_id

    @property
    def kept(self) -> Path | None:
        """Its folder, if it is still there."""
        return self._path if self._recall() and os.path.lexists(self._path) else None

    def _recall(self) -> list[str]:
        """The workspace, branch and base. It also takes up the sandbox that the worktree was opened in."""
        if not self._record.exists():
            return []
        *facts, sandbox = json.loads(self._record.read_bytes())
        self._sandbox = sandbox and Sandbox(**sandbox)
        return list(facts)

    async def _git(self, cwd: Path, *arguments: str) -> str:
        return await _git(self._local, self._sandbox, cwd, *arguments)

    async def open(self, workspace: Path, name: str) -> Path:
        """Returns the folder to run in."""
        prefix, base = await base_of(self._local, workspace, wanted := self._sandbox)
        if self._recall():  # the run goes on after waiting
            if self._path_in(wanted) != self._path:
                message = f"How it is sandboxed changed while it waited. Its worktree is kept in {self._path}."
                raise StepFailure(Reason.WORKTREE, message)
            return self._path / prefix
        branch = f"rota/{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-') or 'run'}/{self._run_id}"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_private(self._record, json.dumps([str(workspace), branch, base, wanted and asdict(wanted)]).encode())
            await self._git(workspace, "worktree", "add", "--quiet", "--detach", str(self._path), base)
            with Disk(guarded=bool(wanted)).folder(self._path / prefix, make=True):
                return self._path / prefix
        except OSError as error:
            raise StepFailure(Reason.WORKTREE, f"The worktree could not be made: {error}") from None

    async def close(self, redactor: Redactor) -> str | None:
        """Commits what changed, and returns its branch. The worktree is removed only once nothing in it can be lost."""
        if not self.kept:
            return None
        workspace, branch, base = self._recall()
        try:
            changed = await self._commit(branch, base)
            if changed:
                flags = ("--no-ext-diff", "--no-textconv", "--no-color", "--stat", "-p")
                diff = await self._git(self._path, "diff", *flags, base, "HEAD")
                write_private(diff_path(self._folder), redactor.shown(diff, limits.DIFF_CHARS).encode())
            await self._git(Path(workspace), "worktree", "remove", "--force", "--force", str(self._path))
        except (StepFailure, OSError) as error:
            raise StepFailure(
                Reason.WORKTREE, f"The worktree could not be closed, and is kept in {self._path}. {error}"
            ) from None
        return branch if changed else None

    async def _commit(self, branch: str, base: str) -> bool:
        async def git(*arguments: str) -> str:
            return await self._git(self._path, *arguments)

        if await git("status", "--porcelain", "--untracked-files=normal"):
            await git("checkout", "--quiet", "--detach")  # the run may have switched to a branch of the user's
            await git("add", "--all")
            await git(*_IDENTITY, "commit", "--quiet", "--message", f"Changes from Rota run {self._run_id}")
        if await git("rev-parse", "HEAD") == base:
            return False
        await git("branch", "--force", branch, "HEAD")
        # Of a repository inside this one, a commit holds only the id of its HEAD.
        changes = (await git("diff", "--raw", "--no-renames", "--ignore-submodules=none", base, "HEAD")).split("\n")
        if inner := [line.partition("\t")[2] for line in changes if line[8:14] == "160000"]:
            raise StepFailure(Reason.WORKTREE, f"{inner[0]} is a repository of its own, which {branch} cannot hold.")
        return True
