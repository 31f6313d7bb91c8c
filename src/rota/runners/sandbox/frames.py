"""Several streams in one: each frame is a letter, a length, and that many bytes."""

import asyncio

from rota.core import limits

CHUNK = 1 << 18  # of a stream, in one frame


def frame(kind: bytes, content: bytes = b"") -> bytes:
    return kind + len(content).to_bytes(4) + content


async def read_frame(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readexactly(5)
    if (size := int.from_bytes(head[1:])) > 2 * limits.STEP_OUTPUT_BYTES:
        raise ValueError("That is no frame.")
    return head[:1], await reader.readexactly(size)
