"""Who did what. It is kept from the moment that there is a second person."""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

import orjson

from rota.core import limits
from rota.core.errors import StoreFailure
from rota.core.people_views import AuditEntry
from rota.core.policy import EVERYONES, MACHINE, Actor, allows
from rota.core.redact import clean
from rota.core.views import Page
from rota.service.context import Context
from rota.store import audit, users, workspaces
from rota.store.aside import aside

log = logging.getLogger(__name__)

# Only these are ever copied from a request or its answer, so a new field cannot bring a secret in.
_SUBJECTS = ("automation", "name", "label", "path", "user", "id")
_DETAILS = (
    *("id", "user", "users", "kind", "scope", "role", "revision", "status", "step"),
    *("digest", "commit", "count", "day", "month", "dry_run", "keys", "path"),
)


def is_kept(ctx: Context) -> bool:
    return users.count(ctx.db) > 1


def _text(value: object) -> str:
    parts = value if isinstance(value, list) else [value]
    text = ", ".join(str(part) for part in parts if isinstance(part, str | int | float))
    return clean(text[: limits.PATH_CHARS].encode(errors="replace").decode())[: limits.VALUE_CHARS]


def _owner(ctx: Context, facts: Mapping[str, Any]) -> int | None:
    if named := users.named(ctx.db, str(facts.get("owner") or "")):
        return int(named["id"])
    workspace = workspaces.get(ctx.db, str(facts.get("workspace")))
    return int(workspace["owner"]) if workspace else None


def _columns(ctx: Context, who: Actor | None, facts: Mapping[str, Any]) -> dict[str, object]:
    """The facts' `owner` or `workspace` tells whose thing it was."""
    texts = {key: text for key in (*_SUBJECTS, *_DETAILS) if (text := _text(facts.get(key)))}
    subject = texts.pop(next((key for key in _SUBJECTS if key in texts), ""), "")
    return {
        "user": who and who.user,
        "by_agent": bool(who and who.is_agent),
        "subject": subject,
        "details": orjson.dumps({key: texts[key] for key in _DETAILS if texts.get(key, subject) != subject}).decode(),
        "owner": _owner(ctx, facts) or (who and who.user),
    }


def note(ctx: Context, action: str, facts: Mapping[str, Any]) -> None:
    """Of a change by nobody whom Rota knows. It joins that change's transaction."""
    if is_kept(ctx):
        audit.put(
            ctx.db, None, at=ctx.stamp(), action=action, refused=False, common=False, **_columns(ctx, None, facts)
        )


class Entry:
    """Begun before a change and completed after it, so that no crash leaves a change without one."""

    def __init__(self, ctx: Context, action: str, address: str | None = None) -> None:
        self._ctx, self._action, self._address = ctx, action, address
        self._id: int | None = None

    def begin(self, facts: Mapping[str, Any], common: bool = False, who: Actor | None = None) -> None:
        self.write(who or self._ctx.actor, {**facts, "status": "may not have taken effect"}, common)

    def write(self, who: Actor | None, facts: Mapping[str, Any], common: bool = False, refused: bool = False) -> None:
        """What is `common` is every admin's business."""
        if not is_kept(ctx := self._ctx):
            return
        columns = {"action": self._action, "address": self._address, **_columns(ctx, who, facts)}
        try:
            with ctx.db.transaction():
                id = audit.put(ctx.db, self._id, at=ctx.stamp(), common=common, refused=refused, **columns)
            self._id = id
        except StoreFailure as failure:  # signing in, backing up and stopping must work with a full store
            log.error("Not in the audit log: %s. %s", columns, failure.message)

    def withdraw(self) -> None:
        """For a request that changed nothing."""
        if self._id:
            with contextlib.suppress(StoreFailure), self._ctx.db.transaction():
                audit.remove(self._ctx.db, self._id)


async def page(ctx: Context, only: audit.Filter, before: int | None, limit: int) -> Page[AuditEntry]:
    owner = None if allows(ctx.actor, "see", EVERYONES) else ctx.actor.user
    is_admin = allows(ctx.actor, "see", MACHINE)
    rows = await aside(ctx.db, lambda db: audit.page(db, owner, is_admin, only, before, limit + 1))
    items: list[AuditEntry] = [
        {
            "id": row["id"],
            "at": row["at"],
            "user": row["user_name"],
            "by_agent": bool(row["by_agent"]),
            "action": row["action"],
            "refused": bool(row["refused"]),
            "subject": row["subject"],
            "details": orjson.loads(row["details"]),
            "owner": row["owner_name"],
            "address": row["address"] if is_admin or row["user"] in (None, ctx.actor.user) else None,
        }
        for row in rows[:limit]
    ]
    return {"items": items, "next": str(items[-1]["id"]) if len(rows) > limit else None}
