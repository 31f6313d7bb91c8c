"""What an agent may not set going without a person's yes, and how it is put to that person."""

from rota.core import tiers, yaml_text
from rota.core.definition import Definition
from rota.core.unseen import visible

_BY_NAME = ("secrets", "allow_paths", "extensions", "mcp_servers", "tools", "skills")


def needs_consent(definition: Definition) -> bool:
    """Anything beyond reading its own workspace."""
    runs_code = (
        definition.command or definition.check or definition.worktree or definition.kind in ("tool", "uses", "steps")
    )
    return bool(runs_code or definition.tier != "read_only" or any(getattr(definition, key) for key in _BY_NAME))


def what_would_run(definition: Definition, confined: bool) -> str:
    """The whole definition, never shortened, with what cannot be seen written as escapes."""
    lines = [
        yaml_text.write([{key: value for key, value in definition.written().items() if key != "workspace"}]).rstrip()
    ]
    sandboxed = definition.sandbox or confined
    shell = definition.command or definition.check or definition.kind in ("tool", "uses", "steps")
    if shell:
        rights = "in a sandbox" if sandboxed else "with all the rights of this account"
        lines.append(f"# Its commands run {rights}.")
    used = {step.tier or definition.tier for step in definition.steps or () if step.prompt or step.uses}
    if not used and (definition.has_agent or definition.uses):
        used = {definition.tier}
    for tier in sorted(used):
        lines.append(f"# Its agent {tiers.words(tier, sandboxed)}.")
    if shell and "suggest" in used:
        lines.append("# The agent can edit what those commands run, so this amounts to the mutate tier.")
    # Zero-width and other unprintable characters are all inside double quotes, where an escape means the same.
    return visible("\n".join(lines))


def _items(definition: Definition) -> set[str]:
    """The tools, skills, tasks and workflows that it or a step of it names."""
    names: set[str | None] = set()
    for part in (definition, *(definition.steps or ())):
        names |= {part.tool, part.uses, *(part.tools or ()), *(part.skills or ())}
    return set(filter(None, names))


def beyond(wanted: Definition, own: Definition, always_sandboxed: bool) -> str | None:
    """What `wanted` has that an automation with the `own` definition lacks."""
    for key in _BY_NAME:
        if extra := set(getattr(wanted, key)) - set(getattr(own, key)):
            return f"{key} {min(extra)!r}"
    if own.sandbox and not (wanted.sandbox or always_sandboxed):
        return "rights outside a sandbox"
    if (own.sandbox or always_sandboxed) and not own.host_network:
        if wanted.host_network:
            return "this machine's network"
        if wanted.network and not own.network:
            return "the network"
        if not own.network and (extra := _items(wanted) - _items(own)):  # a tool can ask for the network itself
            return f"the library item {min(extra)!r}"
    if tiers.outranks(wanted.tier, own.tier):
        return f"the {wanted.tier} tier"
    return "another workspace" if wanted.workspace != own.workspace else None
