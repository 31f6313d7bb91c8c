"""Feeds spoiled samples to each parser of ours. It may read one or refuse it, but not crash on it, or take long."""

import contextlib
import json
import random
import re
import resource
import signal
import sqlite3
import traceback
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

import orjson
from imports.conftest import NOW, PiSchedule, PiWeb

from rota.core import globs, limits, times, yaml_edit, yaml_text
from rota.core.cron import Cron
from rota.core.definition import Definition
from rota.core.errors import Invalid, RotaError
from rota.core.expressions import TIMER, ExpressionError, expression, expressions_in, fill
from rota.core.payloads import read_payload
from rota.core.redact import Redactor, StreamRedactor
from rota.core.schedule import describe, schedule_of, upcoming
from rota.disk import PLAIN
from rota.home import Home
from rota.library.items import MAIN_FILES, read_item
from rota.runners.cpu_timer import cpu_timer
from rota.service import import_sources
from rota.settings import load_settings
from stress import mutation
from stress.cell import ROOT, SCRATCH, Options

_CPU_SECONDS, _MEMORY_BYTES = 3, 1 << 30
_NOW, _ZONE = datetime(2031, 3, 29, tzinfo=UTC), ZoneInfo("Europe/Berlin")
_EXAMPLES = [path.read_text() for path in sorted(ROOT.glob("examples/*.yaml"))]
_DOCS = "".join(path.read_text() for path in sorted(ROOT.glob("docs/*.md")))
_EXAMPLES += re.findall(r"```yaml\n(name:.*?)```", _DOCS, re.S)

Make = Callable[[random.Random], Any]
_PARSERS: dict[str, tuple[Callable[[Any], object], Make, type[Exception]]] = {}


class _TooSlow(BaseException):
    """Not an Exception, which a parser might catch."""


def parser(make: Make, refusal: type[Exception] = RotaError) -> Callable[[Callable[[Any], object]], None]:
    return lambda read: _PARSERS.update({read.__name__.replace("_", " "): (read, make, refusal)})


def like(*samples: str, most: int | None = None) -> Make:
    """`most` is the limit that text has met before this parser sees it."""
    return lambda chance: mutation.text(chance, samples)[:most]


def run(options: Options) -> Iterator[str]:
    def interrupt(*_: object) -> None:
        raise _TooSlow(f"it took over {_CPU_SECONDS} s")

    signal.signal(signal.SIGVTALRM, interrupt)  # time on the CPU, so that a busy machine is no fault
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    for name, (read, make, refusal) in _PARSERS.items():
        if not options.wants(name):
            continue
        chance, accepted, faults = random.Random(f"{options.seed} {name}"), 0, dict[object, str]()
        for given in (make(chance) for _ in range(options.inputs)):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
                read(given)
                accepted += 1
            except (Exception, _TooSlow) as error:
                if not isinstance(error, refusal):
                    frames = traceback.extract_tb(error.__traceback__)
                    ours = [frame for frame in frames if frame.filename.startswith(f"{ROOT}/src")] or frames
                    place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
                    faults.setdefault(place, f"{name}: {error!a:.200} at {place}, given {_brief(given)}")
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        print(f"  {name}: read {accepted:,} of {options.inputs:,}")
        yield from faults.values()


def _brief(given: object) -> str:
    return re.sub(r"(.{1,40}?)\1{9,}", lambda found: f"«{found[1]} …»", ascii(given))[:1200]


def _saved(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


_CRON = "*/5 9-17 * * mon-fri", "30 2 L * *", "0 0 0 29 2 *", "0 9 * jan,jul 5#3", "0 0 LW * 5L", "@daily"


@parser(like(*_CRON, most=limits.VALUE_CHARS), ValueError)
def cron(text: str) -> None:
    parsed = Cron(text, _ZONE)
    try:
        first = parsed.next_after(_NOW)
        assert parsed.words() and first and first > _NOW and parsed.due(first, first + timedelta(days=3))[0] >= 1
    except ValueError as error:
        raise AssertionError(f"it was accepted, and then: {error}") from error


@parser(like("1h30m", "2 days, and 5 min", ".5e2s", "1w", most=limits.VALUE_CHARS), ValueError)
def durations(text: str) -> None:
    duration = times.parse_duration(text)
    assert times.parse_duration(times.short_duration(duration)) == duration


@parser(like("09:00", "9.30 p.m.", "17h30", "noon", most=limits.VALUE_CHARS), ValueError)
def times_of_day(text: str) -> None:
    times.parse_time_of_day(text)


@parser(
    like("2031-03-30T02:30", "2031-07-01 9am +02:00", "2031-01-01T00:00:00.5Z", most=limits.VALUE_CHARS), ValueError
)
def instants(text: str) -> None:
    assert times.iso(times.parse_instant(text, _ZONE))


@parser(like("Europe/Berlin", "utc", "America/New York", "Etc/GMT+1", most=limits.VALUE_CHARS), ValueError)
def zones(text: str) -> None:
    times.parse_zone(text)


def _define(keys: Any) -> None:
    if isinstance(keys, dict):
        definition = Definition.read(keys, _ZONE.key)
        stored = orjson.loads(orjson.dumps(definition.written()))
        assert definition.digest() and describe(definition.model_dump(), _NOW)
        upcoming(schedule_of(definition.model_dump(), _NOW), _NOW, 2)
        try:
            Definition.read(stored, _ZONE.key)
        except Invalid as error:
            raise AssertionError(f"what is stored cannot be read again: {error}") from error


@parser(like(*_EXAMPLES))
def automation_yaml(text: str) -> None:
    for document in yaml_text.read(_saved(text), "file"):
        with document.locating():
            _define(document.data)


@parser(like(*_EXAMPLES))
def editing_yaml(text: str) -> None:
    documents = yaml_text.read(_saved(text), "file")
    if len(documents) == 1 and isinstance(documents[0].data, dict) and "name" in documents[0].data:
        yaml_edit.edited(_saved(text), {"name": "other", "every": None, "description": "Two\nlines"})


_DEFINITIONS = [document.data for text in _EXAMPLES for document in yaml_text.read(text.encode(), "file")]


@parser(lambda chance: mutation.data(chance, chance.choice(_DEFINITIONS)))
def definitions(keys: Any) -> None:
    try:
        body = orjson.loads(json.dumps(keys))
    except ValueError:
        raise Invalid("The API takes only JSON.") from None
    _define(body)


def _item(kind: Any, text: str) -> None:
    (folder := SCRATCH / kind / "sample").mkdir(parents=True, exist_ok=True)
    (folder / MAIN_FILES[kind]).write_bytes(_saved(text))
    (folder / "main.py").touch()
    if problem := read_item(kind, "global", str(folder)).problem:
        raise Invalid(problem)


for _kind, _file in MAIN_FILES.items():
    _samples = [path.read_text() for path in sorted(ROOT.glob(f"src/rota/library/native/*/*/{_file}"))]
    _samples += re.findall(rf"```\w+ \S+/{_file}\n(.*?)```", _DOCS, re.S)
    _PARSERS[_file] = partial(_item, _kind), like(*_samples), RotaError


@parser(like('port = 0\ntimezone = "UTC"\nalerts = ["chat"]\nrun_budget = 0.5\nretention = "30d"\nnode = "~/node"\n'))
def settings(text: str) -> None:
    (home := Home(SCRATCH)).config.write_bytes(_saved(text))
    load_settings(home)


_SCOPE = {"inputs": {"n": 3, "tag": "v1"}, "event": {"body": {"list": [1, 2.5, None, "a"]}}, "item": "a,b", "index": 0}
_SCOPE["steps"] = {"run-tests": {"status": "completed", "output": "1\n2\n", "data": {"flake": True}}}
_TIMED = _SCOPE | {TIMER: cpu_timer}
_EXPRESSIONS = (
    'steps.run-tests.status != "completed" && !steps.run-tests.data.flake',
    "event.body.list.filter(x, x != null).map(x, string(x) + item)[index]",
    'has(event.body.key) ? {"a": [1u, 2.0, b"c"]} : int(steps["run-tests"].output.lines()[0].trim()) * inputs.n / 2',
    'item.split(",").exists(p, p.matches("^a+$")) || size(inputs.tag.lowerAscii()) in [2] || "[1]".json()[0] % 2 == 1',
    'timestamp("2031-01-01T00:00:00Z") + duration("1h") > timestamp("2030-01-01T00:00:00Z") && double("1") / 0.0 > 1',
)


@parser(like(*_EXPRESSIONS, *(f"Say ${{{{ {text} }}}}." for text in _EXPRESSIONS)), ExpressionError)
def expressions(text: str) -> None:
    """As saving and then a run do it. Saving refuses a name that means nothing."""
    found = list(expressions_in(text)) or [expression(text)]
    if any(each.variables - set(_SCOPE) or {ref.name for ref in each.references} - _NAMES for each in found):
        raise ExpressionError
    json.dumps([each.evaluate(_TIMED) for each in found], allow_nan=False)
    fill(text, _TIMED)


_NAMES = {*_SCOPE["steps"], *_SCOPE["inputs"]}
_GLOBS = "in/**/*.{wav,flac}", "take-?[0-9a-f][!x]*", "*a*a*{a,b}*a*a*b", "{*a,*}{a,*a}*c"


@parser(like(*_GLOBS, most=limits.PATH_CHARS))
def watch_globs(glob: str) -> None:
    for part in globs.parts_of(Definition.read({"name": "a", "notify": "x", "watch": glob}, "UTC").watch[0]):
        assert globs.fits(part, part) or part.endswith("*")
        for name in ("take-10y.wav", "a" * 255, "ab" * 127):
            globs.fits(part, name)


@parser(like('{"a": [1, {"b": "\\u00e9"}]}', "payload=%7B%22a%22%3A1%7D", "a=1&b=%C3%A9", "plain text"))
def webhook_bodies(text: str) -> None:
    for kind in ("text/plain", "application/x-www-form-urlencoded", "application/json"):
        orjson.dumps(read_payload(_saved(text), kind))


_SECRET = "stored-value-7"
_LOGS = (
    f'token = "ghp_{"a1" * 12}" and {_SECRET}\nAuthorization: Bearer abc.def-123456 https://user:hunter22@host/\n',
    f"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n api_key={_SECRET};",
    f"eyJhbGci.eyJzdWIi.c2ln sk-{'b' * 20} {_SECRET}",
)


@parser(like(*_LOGS))
def redaction(text: str) -> None:
    redactor = Redactor([_SECRET])
    stream, step = StreamRedactor(redactor), len(text) // 7 + 1
    streamed = "".join(stream.feed(text[at : at + step]) for at in range(0, len(text), step)) + stream.flush()
    for shown in (redactor.scrub(text), redactor.shown(text, 100), streamed):
        assert _SECRET.encode() not in shown.encode(), "a secret shows"


_THEIRS = SimpleNamespace(user_home=SCRATCH, workspace=SCRATCH)
_OLD, _WEB = PiSchedule(_THEIRS), PiWeb(_THEIRS)
_JOBS = [_OLD.job("a"), _OLD.once("b", NOW), _OLD.job("c", schedule={"type": "daily", "hour": 9, "minute": 5})]
_JOBS += [_OLD.shell("d", "true", prompt="Look.", wakeOn="failure", timeoutMs=5000, maxRuns=3, lastShell={"code": 1})]


def _import(system: Any, path: Path) -> None:
    source = import_sources.read(
        system, path, None, _ZONE.key, import_sources.Reach(SCRATCH / "home", [], False, PLAIN)
    )
    for row in source.jobs:
        if not isinstance(row.job, str):
            orjson.dumps(row.job.definition.written())
    for old in source.runs:
        assert times.iso(old.queued_at) and (old.duration_ms or 0) >= 0


@parser(lambda chance: mutation.data(chance, {"jobs": _JOBS, "runs": [_OLD.run(job, NOW) for job in _JOBS]}))
def pi_schedule_files(files: Any) -> None:
    runs = files.get("runs") if isinstance(files, dict) else None
    (_OLD.folder / "schedules.json").write_text(json.dumps(files))
    (_OLD.folder / "runs.jsonl").write_text("\n".join(map(json.dumps, runs if isinstance(runs, list) else [runs])))
    _import("pi-schedule", _OLD.folder)


_TRIGGERS = {"type": "cron", "expression": "0 9 * * *", "timeZone": "UTC"}, {"type": "interval", "intervalMs": 60_000}
_WEB_JOBS = [_WEB.job("a", trigger_json=trigger) for trigger in (*_TRIGGERS, {"type": "once", "at": NOW})]
_WEB_ROWS = [{"automations": job, "automation_runs": _WEB.run(job, NOW)} for job in _WEB_JOBS]


def _web_rows(chance: random.Random) -> dict[str, Any]:
    rows = chance.choice(_WEB_ROWS)
    table = chance.choice(list(rows))
    column = chance.choice(list(rows[table]))
    return {**rows, table: {**rows[table], column: mutation.data(chance, rows[table][column])}}


@parser(_web_rows)
def pi_web_database(rows: dict[str, Any]) -> None:
    for table, row in rows.items():
        _WEB.db.execute(f"DELETE FROM {table}")
        with contextlib.suppress(OverflowError, UnicodeError, sqlite3.ProgrammingError):  # no database holds that
            _WEB._insert(table, row)
    _import("pi-web", _WEB.path)
