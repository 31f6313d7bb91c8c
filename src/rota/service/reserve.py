"""A file that holds some room on the disk, for the two things that must work when it is full: a start, and pruning."""

import contextlib
import os
from collections.abc import Iterator

from rota.home import Home, open_private

_BYTES = 2 << 20
_PIECE = 128 << 10  # of random bytes, which no file system can compress away


@contextlib.contextmanager
def released(home: Home) -> Iterator[None]:
    """Afterwards it takes back as much as is left."""
    home.reserve.unlink(missing_ok=True)
    try:
        yield
    finally:
        with contextlib.suppress(OSError), open(home.reserve, "wb", buffering=0, opener=open_private) as file:
            piece = os.urandom(_PIECE)
            for _ in range(_BYTES // _PIECE):
                file.write(piece)
