"""Removing a person for good. Their record stays, because runs and the audit log name it."""

from typing import get_args

from rota.core.people_views import CredentialKind, User
from rota.service import credentials, gate, people, sharing
from rota.service.context import Context
from rota.store import automations, shares, users
from rota.store.database import Row
from rota.store.sealed import Kind


def remove(ctx: Context, name: str) -> User:
    with ctx.db.transaction():
        user = users.get(ctx.db, people.disable(ctx, name)["id"])
        for share in shares.listed(ctx.db):
            if share["name"] == user["name"]:
                sharing.unshare(ctx, share["workspace"], name)
        clear_out(ctx, user)
        return people.view(ctx, users.change(ctx.db, user["id"], password=None, removed_at=ctx.stamp()))


def clear_out(ctx: Context, user: Row) -> None:
    """Also after a restore, which brings these back."""
    for row in automations.of_owner(ctx.db, user["id"]):
        if not (row["deleted_at"] or row["source"]):  # one in a project's file would come back
            gate.delete(ctx, row["id"])
    vault = ctx.vaults.of(user["id"])
    for kind in get_args(Kind):
        for entry in vault.entries(kind):
            vault.remove(kind, entry)
    credentials.end_all(ctx, user, *get_args(CredentialKind))
    users.forget_addresses(ctx.db, user["id"])
