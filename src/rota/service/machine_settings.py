"""Settings that can change while the daemon runs. They are kept in the store, and tools get them as variables."""

import json
import os
from collections.abc import Mapping
from typing import Any

from rota.core import values
from rota.core.daemon_views import MachineSettings
from rota.core.errors import Invalid, Refused
from rota.core.validation import checked
from rota.service.access import require_person
from rota.service.context import Context
from rota.settings import ToolSettings
from rota.store import facts

_FACT = "settings"


def _saved(ctx: Context) -> dict[str, Any]:
    return dict(json.loads(facts.get(ctx.db, _FACT) or "{}"))


def _is_fixed(key: str) -> bool:
    return bool(os.environ.get(f"ROTA_{key.upper()}"))


def current(ctx: Context, login: Mapping[str, str]) -> MachineSettings:
    """A ROTA_* variable wins; then what was set here; then config.toml; then PI_SEARXNG_URL."""
    given = {key: getattr(ctx.settings, key) for key in ToolSettings.model_fields}
    chosen = given | {key: value for key, value in _saved(ctx).items() if not _is_fixed(key)}
    return {
        "searxng_url": chosen["searxng_url"] or login.get("PI_SEARXNG_URL") or None,
        "fetch_allow": chosen["fetch_allow"],
        "fixed": list(filter(_is_fixed, given)),
    }


def require_readable(fetch_allow: list[str]) -> None:
    """One entry that the guard cannot read makes it refuse every address."""
    if fetch_allow:
        from rota.runners.addresses import FetchError, Guard

        try:
            Guard.read(json.dumps(fetch_allow))
        except FetchError as error:
            raise Invalid(str(error)) from None


async def change(ctx: Context, changes: dict[str, Any]) -> MachineSettings:
    """A null goes back to the default."""
    require_person(ctx, "change the settings")
    changes, wanted = values.plain_keys(changes), checked(ToolSettings, changes)
    if fixed := next(filter(_is_fixed, changes), None):
        raise Refused(f"{fixed} is set by the variable ROTA_{fixed.upper()}. Change that, and restart the daemon.")
    require_readable(wanted.fetch_allow)
    saved = _saved(ctx) | {key: None if value is None else getattr(wanted, key) for key, value in changes.items()}
    with ctx.db.transaction():
        facts.put(ctx.db, _FACT, json.dumps({key: value for key, value in saved.items() if value is not None}))
    return current(ctx, await ctx.local.login.get())


def for_tools(ctx: Context, login: Mapping[str, str]) -> dict[str, str]:
    now = current(ctx, login)
    return {
        "ROTA_FETCH_ALLOW": json.dumps(now["fetch_allow"]),
        **({"PI_SEARXNG_URL": now["searxng_url"]} if now["searxng_url"] else {}),
    }
