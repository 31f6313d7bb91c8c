"""The user's own Pi folder: logins, models and settings. Rota reads it and never writes it."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from rota.core.states import Reason
from rota.runners.environment import Stamp, stamp
from rota.runners.job import StepFailure

_USUAL = "~/.pi/agent"
RENEWAL_SECONDS = 16  # Pi gives a provider 15 to renew a login
_MODEL_FILES = ("settings.json", "models.json", "models-store.json", "auth.json")
_CREDENTIAL_FILES = ("auth.json", "oauth.json", "models.json", "mcp.json", "mcp-auth.json")
CONTEXT_FILES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


@dataclass(frozen=True)
class AgentFolder:
    path: Path

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "AgentFolder":
        return cls(Path(env.get("PI_CODING_AGENT_DIR") or _USUAL).expanduser().absolute())

    def models_stamp(self) -> Stamp:
        return stamp(f"{self.path}/{name}" for name in _MODEL_FILES)

    def session_stamp(self, cwd: Path) -> Stamp:
        """Covers every file that Pi reads when it prepares a session in `cwd`."""
        return stamp(_session_files(self.path, cwd))

    def private_paths(self) -> list[str]:
        """This folder and Pi's usual one, and their credential files, which may link into a dotfiles repository."""
        folders = {str(self.path), os.path.expanduser(_USUAL)}
        return [os.path.realpath(f"{folder}/{name}") for folder in folders for name in ("", *_CREDENTIAL_FILES)]

    def may_be_renewing_a_login(self) -> bool:
        """Some Pi holds the lock on the logins. An older lock is one that a killed Pi left behind."""
        try:
            locked_at = os.stat(os.path.realpath(self.path / "auth.json") + ".lock").st_mtime
        except OSError:
            return False
        return abs(time.time() - locked_at) < RENEWAL_SECONDS

    def default_model(self) -> str | None:
        """Read here, because Pi silently picks another model when this one is gone."""
        settings = self._read("settings.json")
        provider, model = settings.get("defaultProvider"), settings.get("defaultModel")
        return f"{provider}/{model}" if provider and model else None

    def default_thinking(self, model: str) -> str:
        """The level that Pi would start this model with."""
        settings = self._read("settings.json")
        return str(
            (settings.get("modelThinkingLevels") or {}).get(model) or settings.get("defaultThinkingLevel") or "medium"
        )

    def mcp_servers(self) -> dict[str, Any]:
        return dict(self._read("mcp.json").get("mcpServers", {}))

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes() or b"{}"))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise StepFailure(Reason.START, f"Pi's {self.path / name} cannot be read: {error}") from None


@lru_cache(maxsize=64)
def _session_files(folder: Path, cwd: Path) -> list[str]:
    own = [f"{folder}/{name}" for name in (*_MODEL_FILES, "SYSTEM.md", "APPEND_SYSTEM.md")]
    return own + [f"{place}/{name}" for place in (folder, cwd, *cwd.parents) for name in CONTEXT_FILES]
