from people import add_user
from sandboxes.engines import require
from sandboxes.helping import attempt

from rota.testing import Call


def test_an_agent_without_the_network_starts_no_job_whose_tool_would_bring_it(homes):
    require("bwrap")
    alice = add_user(homes().start(), "alice")
    jobs = [
        alice.add("in-a-step", steps=[{"id": "ask", "prompt": "Ask.", "tools": ["web_search"]}]),
        alice.add("alone", tool="web_search", **{"with": {"query": "x"}}),
    ]
    calls = [Call("schedule", action="run_now", id=job["id"]) for job in jobs]

    answers = attempt(alice, *calls, tier="mutate", tools=["schedule"])

    assert ["has the library item 'web_search', which this run has not" in each for each in answers] == [True, True]
