"""What the processes of one bubblewrap sandbox use together. Its keeper asks, because a cgroup needs set-up by root."""

import contextlib
import itertools
import os

IN_MEMORY = ("/tmp", "/dev/shm")
_INODE_BYTES = 1 << 10
_MOST_DESCRIPTORS = 5_000  # of one look, which must stay short


def excess(pids: list[int], most_bytes: int, most_tasks: int) -> str | None:
    """The setting that they are over, if any. `pids` starts with the bwrap outside."""
    tasks = [listed for pid in pids[1:] if (listed := _listed(f"/proc/{pid}/task"))]
    if sum(map(len, tasks)) > most_tasks:
        return "sandbox_processes"
    processes = [listed[-1] for listed in tasks]  # a first thread that has ended tells nothing
    files = _in_folders(processes) + _in_nameless_files(processes)
    for exact in (False, True):
        sizes = [_memory(process, exact) for process in processes]
        # What is mapped as shared is often those same files.
        if sum(own for own, _ in sizes) + max(files, sum(shared for _, shared in sizes)) <= most_bytes:
            return None
    return "sandbox_memory"


def _listed(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in itertools.islice(entries, _MOST_DESCRIPTORS)]
    return []


def _sizes(path: str) -> dict[bytes, int]:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        lines = (line.split() for line in file if line.endswith(b" kB\n") and not line.startswith(b"Name:"))
        return {words[0].rstrip(b":"): int(words[1]) << 10 for words in lines}
    return {}


def _memory(process: str, exact: bool) -> tuple[int, int]:
    """Its own, and what it maps as shared. `exact` is slow, and divides a page among the processes that have it."""
    sizes = (_sizes(f"{process}/smaps_rollup") if exact else {}) | _sizes(f"{process}/status")
    names = (b"Pss_Anon", b"SwapPss", b"Pss_Shmem") if b"Pss_Anon" in sizes else (b"RssAnon", b"VmSwap", b"RssShmem")
    resident, swapped, shared, tables = (sizes.get(name, 0) for name in (*names, b"VmPTE"))
    return resident + swapped + tables, shared


def _in_folders(processes: list[str]) -> int:
    """Through the first process that lets us look."""
    used: dict[str, int] = {}
    for folder, process in itertools.product(IN_MEMORY, processes):
        with contextlib.suppress(OSError):
            # It is the machine's own while bwrap sets up, and where the workspace covers it.
            if folder not in used and os.stat(path := f"{process}/root{folder}").st_dev != os.stat(folder).st_dev:
                disk = os.statvfs(path)
                inodes = (disk.f_files - disk.f_ffree) * _INODE_BYTES
                used[folder] = (disk.f_blocks - disk.f_bfree) * disk.f_frsize + inodes
    return sum(used.values())


def _in_nameless_files(processes: list[str]) -> int:
    sizes = {}
    descriptors = (path for process in processes for path in _listed(f"{process}/fd"))
    for path in itertools.islice(descriptors, _MOST_DESCRIPTORS):
        with contextlib.suppress(OSError):
            if os.readlink(path).startswith("/memfd:"):
                status = os.stat(path)
                sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
