"""Runs Rota's programs as forks of one process that has imported Rota already.

Each is a real process with its own arguments, folder, environment and files. It only skips the imports and the
building of routes, models and parsers, which would otherwise take more than half of the suite's time.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import time


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, argv, reports):
        self.args, self._reports, self.returncode = argv, reports, None
        self.pid = int(reports.recv(32))

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._reports], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = int(self._reports.recv(32))
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Forker:
    def __init__(self):
        self._orders, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._lock = threading.Lock()
        with theirs:
            # Its standard input ends when the tests do, however they end.
            argv = [sys.executable, __file__, str(theirs.fileno())]
            env = {"LANG": "C.UTF-8"}
            self._process = subprocess.Popen(argv, env=env, pass_fds=[theirs.fileno()], stdin=subprocess.PIPE)

    def start(self, argv, env, cwd, stdin, stdout, stderr):
        """`argv` starts with a Python script."""
        reports, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        with self._lock, theirs:
            files = [file.fileno() for file in (stdin, stdout, stderr, theirs)]
            socket.send_fds(self._orders, [json.dumps([argv, env, str(cwd)]).encode()], files)
        return Fork(argv, reports)

    def close(self):
        self._process.communicate()
        self._orders.close()


def _serve(orders):
    """Returns an order in each fork, and leaves otherwise."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while orders in select.select([orders, sys.stdin], [], [])[0]:
        order, files, _, _ = socket.recv_fds(orders, 1 << 20, 4)
        if not os.fork():
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            *standard, reports = files
            if pid := os.fork():
                for file in standard:
                    os.close(file)
                _report(pid, reports)
            for number, file in enumerate(standard):
                os.dup2(file, number)
            for file in files:
                os.close(file)
            return json.loads(order)
        for file in files:
            os.close(file)
    os._exit(0)


def _report(pid, reports):
    with contextlib.suppress(OSError):
        os.write(reports, b"%d" % pid)
        os.write(reports, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _prepare():
    """Does once what each daemon and command would do at its first use."""
    libraries = ("celpy", "yaml", "rich.table", "rich.live", "uvicorn", "watchfiles", "jsonschema", "argon2", "psutil")
    for name in ("rota.app", "uvicorn.protocols.http.httptools_impl", "anyio._backends._asyncio", *libraries):
        importlib.import_module(name)
    for package in ("rota.cli", "rota.client", "rota.core", "rota.service", "rota.web"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)

    from celpy import CELParser
    from pydantic import BaseModel

    from rota.api import server

    CELParser()
    for route in server.ROUTES:
        server._app_for(route)
    for model in (models := BaseModel.__subclasses__()):
        models += model.__subclasses__()
        if model.__module__.startswith("rota."):
            model.model_rebuild()
    gc.collect()
    gc.freeze()


def _leave(status):
    """In place of the interpreter's last act, freeing every module: in a fork that copies all of their memory."""
    gc.collect()
    with contextlib.suppress(OSError, ValueError):  # then the interpreter reports it
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def _main():
    # First, so that it runs last. Any ending but a plain exit code is left to the interpreter.
    atexit.register(lambda: isinstance(status, int) and _leave(status))
    status = None
    _prepare()
    sys.argv, env, cwd = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    time.tzset()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        status = leaving.code or 0
        raise


if __name__ == "__main__":
    _main()
