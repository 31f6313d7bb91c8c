"""Where Rota keeps its state. Light to import, because every command needs it."""

import os
from pathlib import Path


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.config = self.root / "config.toml"
        self.store = self.root / "rota.db"
        self.token = self.root / "token"
        self.lock = self.root / "daemon.lock"
        self.keepers_lock = self.root / "keepers.lock"
        self.address = self.root / "daemon.json"
        self.socket = self.root / "daemon.sock"
        self.daemon_log = self.root / "daemon.log"
        self.reserve = self.root / ".reserve"
        self.spare = self.root / "spare"  # sessions that warm Pi processes hold ready
        self.secret_key = self.root / "secret.key"
        self.worktrees = self.root / "worktrees"
        self.library = self.root / "library"
        self.packs = self.library / "packs"
        self.users = self.root / "users"
        self.drafts = self.root / "drafts"  # copies of library items that Pi is changing
        self.pinned = self.root / "pinned"  # copies of Members' items, for other people's runs
        self.runs = self.root / "runs"
        self.workers = self.root / "workers"  # the scratch folders of those that share this home
        self.backups = self.root / "backups"
        self.replaced = self.root / "replaced"  # by restores; not among the backups, as it can hold a key and a token
        self.unpacked = self.root / ".unpacked"  # a backup that is about to be put in place
        self.restoring = self.root / ".restoring"  # there while the home is part old and part new

    @classmethod
    def from_environment(cls) -> "Home":
        if root := os.environ.get("ROTA_HOME"):
            return cls(Path(root))
        import platformdirs

        return cls(platformdirs.user_data_path("rota"))

    def run_folder(self, run_id: str) -> Path:
        return self.runs / run_id[:2] / run_id

    def user_home(self, name: str) -> Path:
        """Their first workspace."""
        return self.users / name / "home"

    def user_library(self, name: str) -> Path:
        """Beside their home, not in it, so that their runs cannot change it."""
        return self.users / name / "library"

    def user_worktrees(self, name: str) -> Path:
        """Of their sandboxed runs."""
        return self.users / name / "worktrees"

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.chmod(0o700)


def step_file(folder: Path, key: str, suffix: str) -> Path:
    """In a run's folder. The key of a deeply nested step can be too long for a name."""
    import hashlib

    return folder / f"{key if len(key) <= 100 else hashlib.sha256(key.encode()).hexdigest()}.{suffix}"


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only this account may read."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, content: bytes) -> None:
    """Replaces the file whole, or not at all."""
    from rota.disk import PLAIN

    PLAIN.write(path, content, 0o600)
