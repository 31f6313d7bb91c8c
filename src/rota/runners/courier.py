"""Sends notices through Apprise. Runs as a process of its own: Apprise is large, and a service can hang.

Reads one JSON line, `{"url", "notices", "allowed"}`. Writes a line with the service's name, then one for each notice as
it is sent, with its error or null. With no notices, it only checks the URL. For a Member, `allowed` names the private
addresses that may be reached.
"""

import html
import json
import logging
import re
import string
import sys
from typing import Any

from rota.core.redact import shorten
from rota.runners.fence import Fence, is_local

_TYPES = {"failure": "failure", "alarm": "failure", "paused": "failure", "budget": "warning", "recovery": "success"}
# These read mentions and Markdown links in plain text, and Apprise passes it to them as it is.
_READ_MARKUP = {"Discord", "Fluxer", "Guilded", "Matrix", "Mattermost", "Nextcloud Talk", "Rocket.Chat", "Ryver"}
_READ_MARKUP |= {"Stoat", "Synology Chat", "Zulip", "GitHub", "Mastodon", "Misskey"}
_MARKUP = re.compile(r"\B@|@(?=everyone|here|&?\d)|\](?=\()|<(?=https?:[^\s|>]{1,2000}\|)", re.IGNORECASE)
_ROOM_TO_JOIN = 20  # some services put the title before the body
_SHORTEST_BODY = 100


class _Complaints(logging.Handler):
    """Apprise tells why it failed only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.said.append(record.getMessage())


def _inert(text: str) -> str:
    """A space of no width keeps a mention from calling anybody, and a link from hiding where it leads."""
    return _MARKUP.sub("\\g<0>\u200b", text)


def _size(service: Any, text: str) -> int:
    """The most that the service could count: escaped, and in bytes or in UTF-16 units."""
    escaped = html.escape(text, quote=False)
    if service.notify_format == "markdown":  # Apprise puts a backslash before punctuation
        escaped += "\\" * sum(map(text.count, string.punctuation))
    return len(escaped.encode()) if service.maxlen_in_bytes else len(escaped.encode("utf-16-le")) // 2


def _fitted(service: Any, title: str, body: str) -> str:
    """A message that is too long would be refused at every attempt."""
    room = service.body_maxlen - _size(service, title) - _ROOM_TO_JOIN
    limit, text = len(body), body
    while (size := _size(service, text)) > room and limit > _SHORTEST_BODY:
        limit = max(limit * room // size, _SHORTEST_BODY)
        text = shorten(body, limit)
    return text


def send(service: Any, notice: dict[str, str]) -> bool:
    import apprise

    # A notice can arrive twice, after a crash. Its id lets the receiver tell.
    if isinstance(getattr(service, "headers", None), dict):
        service.headers["Idempotency-Key"] = notice["id"]
    if isinstance(getattr(service, "payload_extras", None), dict):
        service.payload_extras["id"] = notice["id"]
    service.optional = False  # a URL can set it, and Apprise would then call a failure a success
    title, body = notice["title"], notice["body"]
    if str(service.service_name) in _READ_MARKUP:
        title, body = _inert(title), _inert(body)
    body = _fitted(service, title, body)
    kind = apprise.NotifyType(_TYPES.get(notice["kind"], "info"))
    return bool(apprise.Apprise(service).notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT))


def main() -> None:
    import apprise

    order, complaints = json.loads(sys.stdin.readline()), _Complaints()
    logging.getLogger("apprise").addHandler(complaints)
    fence = None if order["allowed"] is None else Fence(order["allowed"])
    service = apprise.Apprise.instantiate(order["url"])
    if fence and service and is_local(service):
        fence.refusal, service = f"Refused: {service.service_name} is on this machine, so not for a Member.", None
    if fence and fence.refusal and not service:
        print(fence.refusal, file=sys.stderr)
    print(json.dumps(str(service.service_name) if service else None), flush=True)
    for notice in order["notices"] if service else []:
        complaints.said.clear()
        sent = send(service, notice)
        cause = (fence and fence.refusal) or " ".join(complaints.said) or "The service gave no cause."
        print(json.dumps(None if sent else cause), flush=True)


if __name__ == "__main__":
    main()
