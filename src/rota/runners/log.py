"""A run's log: scrubbed JSON lines in its private folder. Past the limit, only the end is kept."""

import contextlib
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

import orjson

from rota.core import limits
from rota.core.log_views import LogEntry, LogKind
from rota.core.redact import Redactor, StreamRedactor
from rota.home import open_private

_NAME = "log.jsonl"
_READ_BYTES = 1 << 20
_ENTRY_CHARS = 1 << 16
_ENTRY_COST = 50  # an entry's own JSON counts too, or many tiny pieces would get past the limit


def _parts(text: str) -> list[str]:
    return [text[start : start + _ENTRY_CHARS] for start in range(0, len(text), _ENTRY_CHARS)]


class RunLog:
    def __init__(self, folder: Path, redactor: Redactor, written: Callable[[], None]) -> None:
        self._folder, self._redactor, self._written = folder, redactor, written
        self._fd: int | None = None
        self._streams: dict[tuple[str, LogKind], StreamRedactor] = {}
        self._room = limits.LOG_HEAD_CHARS
        self._tail: deque[tuple[str, LogKind, str]] = deque()
        self._tail_size = self._left_out = 0
        self._closed = False

    def stream(self, step: str, kind: LogKind, piece: str) -> None:
        """Adds a piece of running text."""
        for part in _parts(piece):  # one huge piece must not get past the limits
            if self._room <= 0:
                self._keep_for_tail(step, kind, part)
            else:
                self._room -= len(part) + _ENTRY_COST
                self._write(step, kind, self._scrub(step, kind, part))

    def add(self, step: str, kind: LogKind, line: str) -> None:
        self.flush(step)
        self.stream(step, kind, line + "\n")
        self.flush(step)

    def flush(self, step: str) -> None:
        """The step's running text has ended, so nothing needs holding back."""
        if self._room > 0:
            for key in [key for key in self._streams if key[0] == step]:
                self._write(*key, self._streams.pop(key).flush())

    def close(self) -> None:
        """What comes later is dropped: the descriptor's number may be another file's by then."""
        if self._closed:
            return
        if self._left_out:
            self._streams.clear()
            # The cut may have split a credential, so the first part of the tail is read by the scrubber but not kept.
            while self._tail_size > limits.LOG_TAIL_CHARS // 2 and len(self._tail) > 1:
                self._scrub(*self._drop_oldest())
            self._write(self._tail[0][0], "note", f"[… about {self._left_out:,} characters left out …]\n")
        for entry in self._tail:
            self._write(*entry[:2], self._scrub(*entry))
        for (step, kind), stream in self._streams.items():
            self._write(step, kind, stream.flush())
        self._closed = True
        if self._fd is not None:
            os.close(self._fd)

    def _keep_for_tail(self, step: str, kind: LogKind, piece: str) -> None:
        self._tail.append((step, kind, piece))
        self._tail_size += len(piece) + _ENTRY_COST
        while self._tail_size > limits.LOG_TAIL_CHARS and len(self._tail) > 2:
            self._drop_oldest()

    def _drop_oldest(self) -> tuple[str, LogKind, str]:
        entry = self._tail.popleft()
        self._tail_size -= len(entry[2]) + _ENTRY_COST
        self._left_out += len(entry[2])
        return entry

    def _scrub(self, step: str, kind: LogKind, piece: str) -> str:
        return self._streams.setdefault((step, kind), StreamRedactor(self._redactor)).feed(piece)

    def _write(self, step: str, kind: LogKind, text: str) -> None:
        if self._closed or not text:
            return
        with contextlib.suppress(OSError):  # a full disk must not fail work that is under way; the store reports it
            if self._fd is None:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._fd = open_private(self._folder / _NAME, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            for part in _parts(text):
                entry = {"step": step, "kind": kind, "text": part}
                os.write(self._fd, orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
            self._written()


def read_log(folder: Path, offset: int) -> tuple[list[LogEntry], int]:
    """The whole entries from a byte offset on, up to a megabyte, and the offset to go on from."""
    try:
        with open(folder / _NAME, "rb") as file:
            file.seek(offset)
            data = file.read(_READ_BYTES)
    except FileNotFoundError:
        return [], offset
    whole = data[: data.rfind(b"\n") + 1]
    entries = []
    for line in whole.splitlines():
        with contextlib.suppress(orjson.JSONDecodeError):  # torn by a crash or a full disk
            entries.append(orjson.loads(line))
    return entries, offset + len(whole)
