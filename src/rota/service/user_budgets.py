"""Setting and showing what each person may spend. `budgets` holds runs to it."""

from collections.abc import Mapping

from rota.core.budget import micros
from rota.core.errors import Forbidden
from rota.core.people_views import UserBudget
from rota.core.policy import Thing, allows
from rota.core.views import Page
from rota.service import access, people
from rota.service.context import Context
from rota.store import events, runs, spending, totals, users
from rota.store.database import Row


def _view(ctx: Context, user: Row) -> UserBudget:
    today, month = spending.of_user(ctx.db, user["id"], totals.local_day(ctx.db, ctx.now()))
    return {
        "user": user["name"],
        "day_micros": user["day_budget_micros"],
        "month_micros": user["month_budget_micros"],
        "today_micros": today.micros,
        "this_month_micros": month.micros,
    }


def listed(ctx: Context) -> Page[UserBudget]:
    seen = (
        user
        for user in users.present(ctx.db)
        if user["id"] == ctx.actor.user or allows(ctx.actor, "see", Thing("person", role=user["role"]))
    )
    return {"items": [_view(ctx, user) for user in seen], "next": None}


def change(ctx: Context, name: str, dollars: Mapping[str, float | None]) -> UserBudget:
    """`dollars` has `day`, `month` or both. None lifts the limit."""
    user = people.find(ctx, name)
    people.require_rank(ctx, user["role"])
    columns = {f"{span}_budget_micros": None if amount is None else micros(amount) for span, amount in dollars.items()}
    if user["id"] == ctx.actor.user and not access.sees_everyones(ctx):
        for column, wanted in columns.items():
            if user[column] is not None and (wanted is None or wanted > user[column]):
                raise Forbidden("You may lower your own budget, but only another admin can raise or lift it.")
    if columns:
        with ctx.db.transaction():
            user = users.change(ctx.db, user["id"], **columns)
            runs.release_held(ctx.db, "9999")  # what waits for a budget is looked at again
            events.add(ctx.db, ctx.stamp(), "run", "released", None, None, owner=user["id"])
    return _view(ctx, user)
