"""A request's body, as the API and the dashboard both read it."""

from starlette.requests import ClientDisconnect, Request

from rota.core import limits
from rota.core.errors import Invalid, TooLarge


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_content(request: Request, most: int = limits.BODY_BYTES) -> bytes:
    content = bytearray()
    try:
        async for piece in request.stream():
            content += piece
            if len(content) > most:
                raise TooLarge(f"The request is too large; the limit is {most >> 20} MiB.")
    except ClientDisconnect:
        raise Invalid("The body was cut short.") from None
    return bytes(content)
