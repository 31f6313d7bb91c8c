"""Settings: `config.toml` in the home, overridden by `ROTA_*` variables."""

import importlib.util
import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import platformdirs
import tzlocal
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator

from rota.core import values
from rota.core.budget import Dollars, Tokens
from rota.core.errors import Invalid
from rota.core.validation import invalid
from rota.home import Home


def _machine_zone() -> str:
    return tzlocal.get_localzone_name() or "UTC"


def _origin(url: str) -> str:
    """As a browser writes it."""
    origin = url.strip().lower().rstrip("/")
    if not re.fullmatch(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", origin):
        raise ValueError("must be a scheme and a host, with no path, like https://rota.example.com")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


Location = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]


SearchUrl = Annotated[str, Field(pattern=r"^https?://[^\s/]+\S*$", max_length=2000)]
FetchAllow = Annotated[
    values.Names,
    Field(description="Private hosts or ranges that sandboxes, web_fetch and Members' destinations may reach."),
]


class ToolSettings(values.Keys):
    """These can also be changed while the daemon runs."""

    searxng_url: SearchUrl | None = None
    fetch_allow: FetchAllow = []


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    port: int = Field(7682, ge=0, le=65535, description="The port on loopback; 0 picks a free one.")
    public_url: Annotated[str, AfterValidator(_origin)] | None = Field(
        None, description="Where people reach Rota through a proxy, like https://rota.example.com."
    )
    allowed_hosts: list[str] = Field([], description="Host names to accept besides loopback's, for a proxy.")
    timezone: values.Zone = Field(
        default_factory=_machine_zone, description="For new automations and daily totals. Default: this machine's."
    )
    automations: bool = Field(True, description="Off, nothing fires or starts on this machine, and its data is kept.")
    max_agents: int = Field(2, ge=1, le=256, description="Agents that run at once.")
    max_commands: int = Field(16, ge=1, le=256, description="Commands and reminders that run at once.")
    stop_grace: values.Duration = Field("15s", description="How long a stopped run gets before it is killed.")
    pool_idle: values.Duration = Field("2m", description="How long an unused Pi process is kept warm.")
    retention: values.Interval | None = Field(None, description="Prune runs older than this. Default: keep all.")
    run_budget: Dollars = Field(5, description="US dollars a run, where an automation sets no budget.")
    day_budget: Dollars = Field(25, description="US dollars a day for each automation that sets no budget.")
    token_budget: Tokens = Field(
        2_000_000, description="Tokens a run on a model with no price; a day gets five times that."
    )
    machine_day_budget: Dollars | None = Field(None, description="US dollars a day for all automations together.")
    machine_month_budget: Dollars | None = Field(None, description="US dollars a calendar month for all together.")
    alerts: values.Names = Field([], description="Destinations that get every automation's failures and alarms.")
    heartbeat_url: Annotated[str, Field(pattern="^https?://")] | None = Field(
        None, description="Fetched while the daemon is well, so that an outside monitor notices when it is not."
    )
    heartbeat_every: values.Patience = Field("1m", description="How often the heartbeat URL is fetched.")
    searxng_url: SearchUrl | None = Field(
        None, description="A SearXNG server, for web_search. Default: PI_SEARXNG_URL."
    )
    fetch_allow: FetchAllow = []
    temporal_address: Annotated[str, Field(pattern=r"^[^\s/]+:\d+$")] | None = Field(
        None, description="The Temporal server of a fleet, like 127.0.0.1:7233."
    )
    temporal_namespace: str = Field("default", description="The namespace there.")
    temporal_api_key: SecretStr | None = Field(None, description="An API key for Temporal.")
    temporal_tls: bool | None = Field(None, description="TLS to Temporal. Default: on with a key or any TLS setting.")
    temporal_ca: Location | None = Field(
        None, description="The PEM file of the authority behind Temporal's certificate."
    )
    temporal_server_name: str | None = Field(None, description="The name in that certificate, if not the address's.")
    temporal_cert: Location | None = Field(None, description="The PEM file of a client certificate, for mutual TLS.")
    temporal_key: Location | None = Field(None, description="The PEM file of its private key.")
    worker_patience: values.Patience = Field("1m", description="How long a worker may be silent before it is lost.")
    model_extensions: list[Location] = Field(
        [], description="Pi extensions that provide models; every agent loads them."
    )
    sandbox: Literal["bubblewrap", "podman", "docker", "none"] = Field(
        "bubblewrap", description="What builds sandboxes. With none, all that needs one is refused."
    )
    sandbox_mounts: list[Location] = Field([], description="More paths that every sandbox sees, read-only.")
    sandbox_env: values.Variables = Field([], description="Variables of the daemon's login that every sandbox gets.")
    sandbox_image: Annotated[str, Field(pattern=r"^\w[\w./:@-]*$")] = Field(
        "rota-sandbox", description="The image of the containers. Rota never pulls it."
    )
    sandbox_memory: Annotated[str, Field(pattern=r"^[1-9]\d*[mg]$")] = Field(
        "2g", description="Memory for each container, or under bubblewrap for each step; like 512m."
    )
    sandbox_processes: int = Field(512, ge=64, description="Processes and threads in each sandbox.")
    node: Location | None = Field(None, description="An existing Node, 22.19 or later, to use instead of Rota's own.")
    pi: Location | None = Field(None, description="The `cli.js` of an existing Pi to use instead of Rota's own.")
    cache_dir: Location = Field(
        default_factory=lambda: platformdirs.user_cache_path("rota"),
        description="Where the runtime is installed. Default: `rota` in the user's cache directory.",
    )

    @property
    def served_hosts(self) -> list[str]:
        """Besides loopback's. If there are any, Rota is behind a proxy."""
        return [*self.allowed_hosts, *([self.public_url.partition("://")[2]] if self.public_url else [])]

    @property
    def sandbox_bytes(self) -> int:
        return int(self.sandbox_memory[:-1]) << {"m": 20, "g": 30}[self.sandbox_memory[-1]]

    def why_no_fleet(self) -> str | None:
        if not self.temporal_address:
            return "Workers need a Temporal server. Set `temporal_address` in config.toml, and start Rota again."
        if not importlib.util.find_spec("temporalio"):
            return "Workers need Rota's `fleet` extra. In its clone, run `uv tool install '.[fleet]'`, and restart."
        if bool(self.temporal_cert) != bool(self.temporal_key):
            return "The settings `temporal_cert` and `temporal_key` go together."
        return None

    @model_validator(mode="before")
    @classmethod
    def _with_variables(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Not by pydantic-settings, whose command-line and .env parsers would stay in the daemon's memory."""
        found: dict[str, Any] = {}
        for key, field in cls.model_fields.items():
            if text := os.environ.get(variable := f"ROTA_{key.upper()}"):
                try:
                    found[key] = json.loads(text) if get_origin(field.annotation) is list else text
                except ValueError:
                    raise Invalid(
                        f'{variable} is a list; write a list in a variable as JSON, like ["a", "b"]'
                    ) from None
        return given | found


def _place(field: str, text: str) -> str:
    """The line of the file that gives the field, unless a variable does."""
    key = field.partition(".")[0]
    keys = [values.snake(line.partition("=")[0].strip(" \t[]\"'")) for line in text.split("\n")]
    return f"line {keys.index(key) + 1}: " if key in keys and not os.environ.get(f"ROTA_{key.upper()}") else ""


def _pasted(text: str) -> str:
    """These are hard to see, and TOML's error does not name them."""
    found = re.search("(?m)^[^#\"'\n]*?([\xa0\u201c\u2018]|```)", text)
    names = {"\xa0": "a no-break space", "```": "a Markdown fence"}
    return f"; it holds {names.get(found[1], 'a curly quote')}, as text from a web page can" if found else ""


def load_settings(home: Home) -> Settings:
    try:
        text = home.config.read_text("utf-8-sig") if home.config.exists() else ""
        return Settings(**values.plain_keys(tomllib.loads(text)))
    except ValidationError as error:
        problems = invalid(error.errors(), Settings).problems
        cause = "\n".join(_place(problem["field"], text) + Invalid.of([problem]).message for problem in problems)
    except tomllib.TOMLDecodeError as error:
        cause = f"{error}{_pasted(text)}"
    except (ValueError, LookupError, Invalid) as error:
        cause = str(error)
    raise Invalid(f"Bad settings, in {home.config} or a ROTA_* variable: {cause}")
