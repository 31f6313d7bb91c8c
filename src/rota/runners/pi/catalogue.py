"""The models that this machine's Pi can use, and the exact choice of one."""

import asyncio
from pathlib import Path

from rota.core.daemon_views import Model
from rota.core.definition import Definition
from rota.core.errors import Invalid, Unavailable
from rota.core.phrases import LOG_IN
from rota.core.states import Reason
from rota.core.validation import nearest
from rota.runners.job import StepFailure
from rota.runners.pi.agent_folder import AgentFolder
from rota.runners.pi.launch import Launch, Launcher, find_extension, mcp_configs
from rota.runners.pi.pool import Pool
from rota.runners.pi.rpc import Json, PiGone, PiRefused, Rpc


def model_id(model: Json) -> str:
    return f"{model['provider']}/{model['id']}"


def is_priced(model: Json) -> bool:
    """Pi gives all-zero rates both to a free model and to one whose price it does not know."""
    return any(model.get("cost", {}).get(rate) for rate in ("input", "output", "cacheRead", "cacheWrite"))


def _view(model: Json, default: str | None) -> Model:
    mapped = model.get("thinkingLevelMap") or {}
    levels = [level for level in ("off", "minimal", "low", "medium", "high") if mapped.get(level, "") is not None]
    levels += [level for level in ("xhigh", "max") if mapped.get(level) is not None]
    priced = is_priced(model)
    return {
        "id": model_id(model),
        "name": model.get("name") or model["id"],
        "default": model_id(model) == default,
        "thinking": levels if model.get("reasoning") else ["off"],
        "input_price": model["cost"]["input"] if priced else None,
        "output_price": model["cost"]["output"] if priced else None,
    }


async def _listed(rpc: Rpc, state: Json, folder: AgentFolder) -> list[Model]:
    default = folder.default_model() or (model_id(state["model"]) if state.get("model") else None)
    return [_view(model, default) for model in (await rpc.call("get_available_models"))["models"]]


def _check(models: list[Model], wanted: str | None, thinking: str | None, folder: AgentFolder) -> None:
    if not models:
        raise Invalid.field("model", LOG_IN)
    model = next((model for model in models if (model["id"] == wanted if wanted else model["default"])), None)
    if model is None and wanted:
        near = nearest(wanted, [model["id"] for model in models])
        hint = f" Did you mean {near}?" if near else ""
        raise Invalid.field("model", f"{wanted!r} is not available on this machine.{hint} `rota models` lists the ids.")
    if model is None:
        raise Invalid.field(
            "model",
            f"Pi's default model, {folder.default_model()}, is not available. "
            "Log in to its provider with `rota login`, choose another default in Pi, or pin one from `rota models`.",
        )
    if thinking and thinking not in model["thinking"]:
        raise Invalid.field(
            "thinking", f"{model['id']} does not support {thinking!r}; it has {', '.join(model['thinking'])}."
        )


async def select_model(rpc: Rpc, state: Json, definition: Definition, folder: AgentFolder) -> Json:
    """Sets the session's model and thinking level, and returns Pi's state. Pi's own choices are never trusted."""
    present = model_id(state["model"]) if state.get("model") else "unknown/unknown"
    wanted, first = definition.model or folder.default_model() or present, state
    try:
        if wanted != present:
            provider, _, id = wanted.partition("/")
            await rpc.call("set_model", provider=provider, modelId=id)
        if wanted != present or definition.thinking:
            # Left alone, Pi would carry over the level of the default model, which may have none.
            await rpc.call("set_thinking_level", level=definition.thinking or folder.default_thinking(wanted))
            state = await rpc.call("get_state")
        level = state["thinkingLevel"]
        if (
            state.get("model")
            and model_id(state["model"]) == wanted != "unknown/unknown"
            and definition.thinking in (None, level)
        ):
            return state
    except PiRefused:
        pass
    raise await model_failure(rpc, first, definition, folder, f"Pi would not use {wanted} as asked.")


async def model_failure(
    rpc: Rpc, state: Json, definition: Definition, folder: AgentFolder, otherwise: str
) -> StepFailure:
    try:
        _check(await _listed(rpc, state, folder), definition.model, definition.thinking, folder)
    except Invalid as error:
        otherwise = error.cause
    return StepFailure(Reason.MODEL, otherwise)


class Catalogue:
    """Asks Pi with the flags of a run, and remembers the answer until one of Pi's files changes."""

    def __init__(self, launcher: Launcher, pool: Pool) -> None:
        self._launcher, self._pool = launcher, pool
        self._known: tuple[object, list[Model]] | None = None
        self._asking = asyncio.Lock()

    async def models(self) -> list[Model]:
        return (await self._models(None, Path("/")))[0]

    async def check(self, definition: Definition, workspace: Path) -> None:
        """Refuses a definition whose agent could not start as written."""
        models, folder = await self._models(definition, workspace)
        _check(models, definition.model, definition.thinking, folder)
        key = "extensions"
        try:
            for name in definition.extensions:
                find_extension(name, workspace, folder)
            key = "mcp_servers"
            if definition.mcp_servers:
                mcp_configs(definition.mcp_servers, folder)
        except StepFailure as failure:
            raise Invalid.field(key, str(failure)) from None

    async def _models(self, definition: Definition | None, cwd: Path) -> tuple[list[Model], AgentFolder]:
        try:
            # With the automation's tier, the process that answers is then warm for its test.
            launch = await self._launcher.launch(definition.tier if definition else "read_only", cwd, [], [])
            async with self._asking:
                key = launch.env, launch.code, launch.folder.models_stamp()
                if not self._known or self._known[0] != key:
                    self._known = key, await self._ask(launch)
                return self._known[1], launch.folder
        except (StepFailure, PiGone, PiRefused) as failure:
            raise Unavailable(str(failure)) from None

    async def _ask(self, launch: Launch) -> list[Model]:
        # Not in the workspace, which may be a Member's.
        spare, state = await self._pool.take(launch, launch.cwd, lambda work: work)
        try:
            return await _listed(spare.rpc, state, launch.folder)
        finally:
            self._pool.give_back(spare, used=False)
