"""A real daemon in a private home, with real Pi and a scripted model."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from rota.client import Client
from rota.home import Home

ROTA = str(Path(sys.executable).with_name("rota"))
SHIFTED_DAEMON = str(Path(__file__).with_name("shifted_daemon.py"))
_READ_LATE = ("ROTA_", "PATH", "EDITOR", "PI_TOOLS_DIRS")


def wait_until(condition, timeout=40):
    """Returns the first true value of `condition()`."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, "the condition never came true"
        time.sleep(min(0.01 + waited / 20, 0.1))  # asking all the time would take a core from what is awaited
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def instant(text):
    return datetime.fromisoformat(text)


class Rota:
    """Helpers on top of the public client (`api`) and the real command (`cli`)."""

    def __init__(self, folder, model, cache_dir, forker=None):
        self.folder, self.forker = folder, forker
        self.workspace, self.user_home, self.pi_folder = folder / "project", folder / "user", folder / "pi"
        self.workspace.mkdir()
        self.user_home.mkdir()
        self.home = Home(folder / "home")
        # Built from nothing, so that no real key or setting reaches Pi.
        self.env = {
            "PATH": os.defpath,
            "HOME": str(self.user_home),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "ROTA_HOME": str(self.home.root),
            "ROTA_CACHE_DIR": str(cache_dir),
            "ROTA_PORT": "0",
            **model.install(self.pi_folder),
        }
        self._usual_env = dict(self.env)
        self.api = Client(self.home, near=str(self.workspace))
        self.process = None
        self._clock = folder / "clock-offset"
        self._errors = folder / "daemon.stderr"

    # The daemon

    def start(self, at=None, **settings):
        """With `at`, the daemon's clock starts there, and `set_clock` can move it."""
        self.env |= {f"ROTA_{name.upper()}": str(value) for name, value in settings.items()}
        if at:
            self.set_clock(at)
        argv = [SHIFTED_DAEMON, str(self._clock)] if self._clock.exists() else [ROTA, "up", "--json"]
        reader, writer = os.pipe()
        with open(os.devnull) as nothing, open(writer, "wb") as out, open(self._errors, "ab") as errors:
            self.process = self._spawn(argv, self.env, self.workspace, nothing, out, errors)
        with open(reader) as out:
            line = out.readline()
        assert line, self.errors()
        self.url = json.loads(line)["url"]
        return self

    def _spawn(self, argv, env, cwd, stdin, stdout, stderr):
        """Most variables that a test adds rule out a fork: Python reads some as it starts, and /proc lacks them."""
        if self.forker and all(name.startswith(_READ_LATE) for name, _ in env.items() - self._usual_env.items()):
            return self.forker.start(argv, env, cwd, stdin, stdout, stderr)
        return subprocess.Popen([sys.executable, *argv], env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)
            self.process = None

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self, at=None, **settings):
        self.stop()
        return self.start(at, **settings)

    def errors(self):
        return self._errors.read_text() if self._errors.exists() else ""

    @property
    def token(self):
        return self.home.token.read_text()

    def set_clock(self, to):
        """Steps the wall clock of a daemon that was started with `at`. It notices within two seconds."""
        offset = (instant(to) if isinstance(to, str) else to) - datetime.now(UTC)
        draft = self._clock.with_suffix(".new")
        draft.write_text(str(offset.total_seconds()))
        draft.replace(self._clock)

    def now(self):
        return datetime.now(UTC) + timedelta(seconds=float(self._clock.read_text()) if self._clock.exists() else 0)

    def pi_processes(self):
        """Half a minute after its last start, the daemon's warm ones are no longer its descendants."""
        found, descendants = [], psutil.Process(self.process.pid).children(recursive=True)
        for pid in psutil.pids():
            try:
                process = psutil.Process(pid)
                is_node = Path(process.exe()).name == "node"
                if is_node and (process in descendants or Path(process.cwd()) == self.home.spare):
                    found.append(process)
            except psutil.Error:
                continue
        return found

    # Using it

    def cli(self, *arguments, code=0, input=None, cwd=None, env=None):
        argv = [ROTA, *map(str, arguments)]
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
            files[0].write(input or "")
            files[0].seek(0)
            process = self._spawn(argv, self.env | (env or {}), cwd or self.workspace, *files)
            stack.callback(process.kill)
            process.wait(120)
            for file in files:
                file.seek(0)
            done = subprocess.CompletedProcess(argv, process.returncode, files[1].read(), files[2].read())
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def add(self, name, workspace=None, **keys):
        id = self.api.register_workspace(workspace or self.workspace)["id"]
        return self.api.create({"name": name, "workspace": id, **keys})

    def edit(self, name, /, **changes):
        return self.api.change(name, self.show(name)["revision"], changes)

    def show(self, name):
        return self.api.automation(name)

    def run(self, name):
        return self.api.wait(self.api.start(name)["id"])

    def enable(self, name):
        return self.api.enable(name)

    def add_enabled(self, name, **keys):
        self.add(name, **keys)
        run = self.api.wait(self.api.start(name, enable=True)["id"])
        assert run["status"] == "completed", run
        return self.show(name)

    def runs(self, name=None, **only):
        """The newest first."""
        return self.api.runs(name, limit=1000, **only)["items"]

    def fired(self, name, count):
        """Waits for `count` finished runs that a trigger made, skipped ones included. The oldest first."""

        def finished():
            runs = [run for run in self.runs(name) if run["trigger"] != "manual" and run["finished_at"]]
            return len(runs) >= count and runs[::-1]

        return wait_until(finished)

    def log(self, run):
        return "".join(entry["text"] for entry in self.api.log_entries(run["id"]))

    def pid_in(self, name):
        """Waits for a process to write its pid to a file in the workspace."""
        file = self.workspace / name
        return int(wait_until(lambda: file.exists() and file.read_text().strip()))
