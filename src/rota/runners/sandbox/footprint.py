"""What the processes of one bubblewrap sandbox use together. Its keeper asks, because a cgroup needs set-up by root."""

import contextlib
import ctypes
import itertools
import os

IN_MEMORY = ("/tmp", "/dev/shm")
_INODE_BYTES = 1 << 10
_MOST_DESCRIPTORS = 5_000  # of one look, which must stay short
_KCMP = {"x86_64": 312, "aarch64": 272, "riscv64": 272}.get(os.uname().machine)  # the system call's number
_KCMP_VM = 1


def excess(pids: list[int], most_bytes: int, most_tasks: int) -> str | None:
    """The setting that they are over, if any. `pids` starts with the bwrap outside."""
    tasks = [listed for pid in pids[1:] if (listed := _listed(f"/proc/{pid}/task"))]
    if sum(map(len, tasks)) > most_tasks:
        return "sandbox_processes"
    processes = [listed[-1] for listed in tasks]  # a first thread that has ended tells nothing
    files = _in_folders(processes) + _in_nameless_files(processes)
    if _total({process: {} for process in processes}, files) <= most_bytes:
        return None
    # This is slow, and divides a page among the processes that have it.
    shares = {process: _sizes(f"{process}/smaps_rollup") for process in processes if not _is_lodger(process)}
    return "sandbox_memory" if _total(shares, files) > most_bytes else None


def _total(shares: dict[str, dict[bytes, int]], files: int) -> int:
    sizes = [_memory(process, share) for process, share in shares.items()]
    # What is mapped as shared is often those same files.
    return sum(own for own, _ in sizes) + max(files, sum(shared for _, shared in sizes))


def _is_lodger(process: str) -> bool:
    """A spawned child is in its parent's memory until its program starts, and each is shown to have all of it."""
    with contextlib.suppress(OSError, IndexError), open(f"{process}/stat", "rb") as file:
        parent = file.read().rpartition(b")")[2].split()[1]
        arguments = (_KCMP or -1, int(os.path.basename(process)), int(parent), _KCMP_VM, 0, 0)
        return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, arguments)) == 0)
    return False


def _listed(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in itertools.islice(entries, _MOST_DESCRIPTORS)]
    return []


def _sizes(path: str) -> dict[bytes, int]:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        lines = (line.split() for line in file if line.endswith(b" kB\n") and not line.startswith(b"Name:"))
        return {words[0].rstrip(b":"): int(words[1]) << 10 for words in lines}
    return {}


def _memory(process: str, share: dict[bytes, int]) -> tuple[int, int]:
    """Its own, and what it maps as shared. No more than it has now: a share that it gave up is in those read later."""
    now = _sizes(f"{process}/status")
    names = {b"RssAnon": b"Pss_Anon", b"VmSwap": b"SwapPss", b"RssShmem": b"Pss_Shmem"}
    resident, swapped, shared = (min(size := now.get(whole, 0), share.get(part, size)) for whole, part in names.items())
    return resident + swapped + now.get(b"VmPTE", 0), shared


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
