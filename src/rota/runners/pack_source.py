"""Fetches the files of one commit. Nothing that the repository holds is run: no hook, filter or submodule."""

import asyncio
import re
from pathlib import Path

from rota.core import limits
from rota.core.errors import Invalid
from rota.library import packs
from rota.runners.git import git_command
from rota.runners.local import LocalExecutor

_SCHEMES = ("https", "http", "ssh", "git", "file")
_GIT = git_command("core.symlinks=true", "protocol.allow=never", *(f"protocol.{one}.allow=always" for one in _SCHEMES))
_ADDRESS = re.compile(rf"(?:{'|'.join(_SCHEMES)})://[^-\s]\S*|/.*|(?:\w[\w.-]*@)?\w[\w.-]*:(?![-:]|//)\S+")
_SECONDS = 300


def _require_address(url: str, ref: str | None) -> None:
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/@]*@", url):
        raise Invalid.field("url", "holds a login, which would be recorded; use SSH or git's credential helper")
    if not (_ADDRESS.fullmatch(url) and url.isprintable()):
        raise Invalid.field(
            "url", f"{url!r} is not a git address; give one like https://HOST/PATH, git@HOST:PATH or a full path"
        )
    if ref and not re.fullmatch(r"\w[\w./+@-]*", ref):
        raise Invalid.field("ref", f"{ref!r} is not the name of a branch or tag")


async def fetch(local: LocalExecutor, url: str, ref: str | None, aside: Path, tree: Path) -> tuple[str, str]:
    """Fills `tree`, and returns the commit with its tag or short id. The repository itself stays in `aside`."""
    _require_address(url, ref)
    repository = aside / "repository"

    async def git(*arguments: str) -> str:
        done = await local.program(["env", "GIT_TERMINAL_PROMPT=0", *_GIT, *arguments], aside, seconds=_SECONDS)
        if not done.ok:
            raise Invalid.field("url", f"git could not fetch {url}: {done.stderr}")
        return done.stdout

    flags = ["--quiet", "--bare", "--no-local", "--depth=1", "--template=", *([f"--branch={ref}"] if ref else [])]
    await git("clone", *flags, "--", url, str(repository))
    inside = f"--git-dir={repository}"
    commit = (await git(inside, "rev-list", "--ignore-missing", "-1", "HEAD", "--")).strip()
    if not commit:
        raise Invalid.field("url", f"{url} has no commit on its default branch")
    listing = await git(inside, "ls-tree", "-r", "-l", "-z", commit)
    if len(listing.encode()) > limits.PACK_LISTING_BYTES:  # a longer one may be cut short, which would hide a link
        raise Invalid(f"The pack is too large; the list of its files is over {limits.PACK_LISTING_BYTES >> 20} MiB.")
    entries = re.findall(r"(\d+) \w+ \w+ +(\d+|-)\t([^\0]*)\0", listing)
    size = sum(int(size) for _, size, _ in entries if size != "-")
    packs.require_small(len(entries), size)
    for mode, _, name in entries:
        if mode == "160000":
            raise Invalid(f"{name!r} is a submodule, which a pack cannot hold.")
        if not name.isprintable() or "\ufffd" in name:
            raise Invalid(f"The pack has a file named {name!r}, which is not plain UTF-8 text.")
    # This outranks the pack's .gitattributes, which could name a filter program from the user's configuration.
    (repository / "info").mkdir(exist_ok=True)
    (repository / "info/attributes").write_text("* -filter -text -ident -working-tree-encoding\n")
    await git(inside, f"--work-tree={tree}", "read-tree", "--reset", "-u", commit)
    await asyncio.to_thread(packs.make_plain, tree, [name for mode, _, name in entries if mode == "120000"], size)
    return commit, (await git(inside, "describe", "--tags", "--always", commit)).strip()
