"""The choices of people and workspaces at the top of every page."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from markupsafe import Markup, escape

from rota.core.views import Workspace


def people_options(workspaces: list[Workspace], chosen: str | None) -> Markup:
    names = sorted({owner for one in workspaces if (owner := one.get("owner"))}, key=str.lower)
    return _options(zip(names, names, strict=True), chosen)


def workspace_options(workspaces: list[Workspace], me: str | None, person: str | None, chosen: str | None) -> Markup:
    """The visitor's own first. Each has its folder's name, or its whole path where that is needed to tell two apart."""
    by_owner: dict[str, list[Workspace]] = {}
    for one in workspaces:
        if person in (None, owner := one.get("owner")):
            by_owner.setdefault(f"{owner}: " if owner and owner != me else "", []).append(one)
    labels = []
    for whose, theirs in sorted(by_owner.items()):
        names = [one["path"].rpartition("/")[2] or one["path"] for one in theirs]
        counts = Counter(names)
        labels += [
            (one["id"], whose + (name if counts[name] == 1 else one["path"]))
            for one, name in zip(theirs, names, strict=True)
        ]
    return _options(labels, chosen)


def _options(labels: Iterable[tuple[str, str]], chosen: str | None) -> Markup:
    return Markup("".join(_option(value, label, value == chosen) for value, label in labels))


@lru_cache(maxsize=5_000)  # a Super Admin has a thousand of them on every page
def _option(value: str, label: str, selected: bool) -> str:
    return f'<option value="{escape(value)}"{" selected" if selected else ""}>{escape(label)}</option>\n'
