"""Generated requests to every route of the API and the dashboard, as the owner and as a Member."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.wide.surface import offered
from rota.testing import ScriptedModel
from stress.api.stock import Stock
from stress.api.trial import Trial
from stress.cell import SCRATCH, Options
from tests.fleets import Temporal
from tests.harness import Rota
from tests.receivers import Webhook

_LEFT_OUT = {"API POST /shutdown": "it would end the daemon"}


class _Inert(Rota):
    def _spawn(self, argv: list[str], *rest: Any) -> Any:
        return super()._spawn([str(Path(__file__).with_name("inert_daemon.py"))], *rest)


def run(options: Options) -> Iterator[str]:
    routes = [each for each in offered() if each.startswith(("API", "Page")) and options.wants(each)]
    routes = [each for each in routes if each not in _LEFT_OUT]
    (elsewhere := SCRATCH / "other").mkdir()
    temporal = Temporal(elsewhere, durable=False).start()
    with ScriptedModel() as model, Webhook() as receiver:
        rota = _Inert(SCRATCH, model, options.cache_dir).start()
        other = _Inert(elsewhere, model, options.cache_dir).start(temporal_address=temporal.address)
        rota.add("canary", command="touch canary")
        if rota.run("canary")["output"] != "{}" or (rota.workspace / "canary").exists():
            yield "The daemon runs commands, so it is given no generated ones."
            return
        trial = Trial(Stock("the owner", rota, rota.token, rota.workspace, model, receiver, other), options)
        # Pages come first, while the home is as people leave it; and reads before writes, since they show the forms.
        for route in sorted(routes, key=lambda each: (each.startswith("API"), each.split()[1] != "GET")):
            yield from trial.faults_of(route)
        for daemon in (rota, other):
            daemon.api.check_store()
            daemon.stop()
            if "Traceback" in daemon.errors():
                yield f"The daemon's log has a traceback:\n{daemon.errors()[-6000:]}"
    temporal.kill()
    answers = ", ".join(f"{count:,} {kind}" for kind, count in sorted(trial.answers.items()))
    print(f"  {len(routes)} routes; {answers}")
    print(f"  {len(trial.served)} did their work, and {len(trial.served_changed)} also with generated input")
    if options.requests and (plain := sorted(trial.served - trial.served_changed)):
        print(f"  Only as they were: {', '.join(plain)}")
    print(*(f"  Left out: {route}, as {why}" for route, why in _LEFT_OUT.items()), sep="\n")
