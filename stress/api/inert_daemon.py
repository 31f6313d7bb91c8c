"""The real daemon, except that `echo` runs in place of any command or tool that a request could have written."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rota.cli.main import rota
from rota.runners.process import Keepers

_COURIER = [sys.executable, "-P", "-m", "rota.runners.courier"]
_SAMPLE_COMMANDS = ("true", "false", "echo More. >> README.md")


def _is_ours(argv: Sequence[str]) -> bool:
    is_git = Path(argv[0]).name == "git" or list(argv[1:3]) == ["GIT_TERMINAL_PROMPT=0", "git"]
    is_pi = Path(argv[0]).name == "node" and "rpc" in argv
    is_sample = list(argv[-3:-1]) == ["-c", "--"] and argv[-1] in _SAMPLE_COMMANDS
    return list(argv) == _COURIER or is_git or is_pi or is_sample


_start = Keepers.start
Keepers.start = lambda self, argv, *rest, **more: _start(
    self, argv if _is_ours(argv) else ["/bin/echo", "{}"], *rest, **more
)
rota(["up", "--json"], prog_name="rota")
