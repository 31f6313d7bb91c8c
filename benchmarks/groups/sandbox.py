"""What bubblewrap adds to a step: the same automation with and without `sandbox`, in turns."""

import statistics
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.figures import AtMost, Figure, ShareOfC
from benchmarks.measuring import elapsed_ms, ended, require
from rota.testing import Call, Reply

_PYTHON_TOOL = "import os\ndef execute(params, progress):\n    return os.uname().nodename\n"


def measure(bench: Bench) -> Iterator[Figure]:
    steps, rounds = bench.size(20, 2), bench.size(9, 1)
    with bench.daemon() as rota:
        (tool := rota.home.library / "tools/host_name").mkdir(parents=True)
        (tool / "TOOL.md").write_text("---\ndescription: Names the host.\n---\n")
        (tool / "main.py").write_text(_PYTHON_TOOL)

        def run(name: str, inside: bool) -> None:
            if name == "agent":
                bench.model.queue(Reply(calls=[Call("bash", command="printf $HOSTNAME")]))
            output = ended(rota.run(f"{name}-{inside}"))["output"]
            host = bench.model.requests[-1].tool_results[0] if name == "agent" else output
            require((host == "sandbox") == inside, f"the {name} ran in the wrong place")

        def added_ms(name: str, **keys: object) -> float:
            for inside in (False, True):
                rota.add(f"{name}-{inside}", sandbox=inside, **keys)
                run(name, inside)
            return statistics.median(
                elapsed_ms(partial(run, name, True)) - elapsed_ms(partial(run, name, False)) for _ in range(rounds)
            )

        for kind, text in (("command", "echo $HOSTNAME"), ("tool", "host_name")):
            chain = [{"id": f"s{index}", kind: text} for index in range(steps)]
            each = added_ms(kind, steps=chain) / steps
            yield Figure(f"bubblewrap adds to a {kind} step", each, AtMost(25))
        chain = [{"id": f"s{index}", "command": "echo $HOSTNAME"} for index in range(steps)]
        each = added_ms("online", steps=chain, network=True) / steps
        yield Figure("bubblewrap adds to a command step with the network", each, AtMost(25))
        rota.api.change_settings({"fetch_allow": [rota.url.removeprefix("http://")]})
        ask = f"curl -sS -o /dev/null -w %{{http_code}} {rota.url}/api/v1/runs | grep -q 401 && echo $HOSTNAME"
        each = added_ms("asking", steps=[step | {"command": ask} for step in chain], network=True) / steps
        yield Figure("bubblewrap adds to a command step that connects", each, ShareOfC(0.4))  # its proxy starts
        agent = added_ms("agent", prompt="Name the host.", tier="mutate")
        yield Figure(
            "bubblewrap adds to an agent whose model calls a tool at once",
            agent,
            ShareOfC(0.4),  # Node starts inside meanwhile, which a real model's first answer would hide
        )
