"""What people share on one machine: money, slots, limits and alerts."""

import pytest
from harness import wait_until
from people import add_user
from receivers import Webhook

from rota.client.allowances import AllowancesClient
from rota.core import limits
from rota.core.errors import Forbidden, Invalid
from rota.testing import Call, Reply

DOLLAR = (0, 66_667)  # tokens that cost $1.000005 on the scripted model


@pytest.fixture(scope="module")
def rota(homes):
    settings = {"max_commands": 1, "machine_month_budget": 6, "alerts": '["ops"]'}
    return homes().start(at="2030-03-05T12:00:00Z", **settings)


def test_a_persons_budget_covers_all_of_their_automations_and_nobody_elses(rota):
    ann, bob, admin = add_user(rota, "ann"), add_user(rota, "bob"), add_user(rota, "adam", "admin")
    assert [admin.json("budget", name)["day_micros"] for name in ("ann", "adam")] == [25_000_000, None]
    assert admin.json("budget", "ann", "--day", "$1.50", "--month", "2.5")["day_micros"] == 1_500_000
    ann.add("runaway", prompt="Go.", budget={"run": 1000, "day": 1000})
    bob.add("runaway", prompt="Go.")
    rota.model.respond = lambda request: Reply(calls=[Call("ls")], usage=DOLLAR)

    stopped = ann.run("runaway")
    ann.add("soon", prompt="Go.", once="1s")
    wait_until(lambda: "waits for its budget" in " ".join(ann.api.why("soon")["reasons"]))

    assert (stopped["reason"], stopped["usage"]["cost_micros"]) == ("budget", 2_000_010)
    assert "Its owner has used $2.00 today, and their budget is $1.50" in ann.api.why("soon")["reasons"][0]
    assert ann.run("runaway")["status"] == "skipped"
    assert [notice["title"] for notice in ann.api.notices()["items"]].count("ann is over budget") == 1
    assert ann.cli("budget").stdout.splitlines()[1:] == ["ann   $2.00 of $1.50  $2.00 of $2.50"]

    assert admin.json("budget", "ann", "--day", "none")["month_micros"] == 2_500_000
    assert "$3.00 this month, and their budget is $2.50" in ann.fired("soon", 1)[0]["error"]

    # The machine's budget ends his run, and he is not told what the others spent of it.
    his = bob.run("runaway")
    assert his["usage"]["cost_micros"] == 3_000_015
    assert "This machine's budget for this month is used up." in his["error"]
    for setter, user in ((ann, "ann"), (admin, "owner")):
        with pytest.raises(Forbidden):
            AllowancesClient(setter.api).change_budget(user, {"day": 100})
    for bad in ({"day": -1}, {"month": "lots"}, {"week": 1}):
        with pytest.raises(Invalid):
            AllowancesClient(admin.api).change_budget("ann", bad)


def test_people_take_turns_at_the_slots(rota):
    greedy, modest = add_user(rota, "greedy"), add_user(rota, "modest")
    rota.add("blocker", command="until [ -e go ]; do sleep 0.05; done")
    rota.api.start("blocker")
    queued = []
    for person, count in ((greedy, 5), (modest, 2)):
        person.add("note", notify="x")
        queued += [person.api.start("note")["id"] for _ in range(count)]

    (rota.workspace / "go").touch()

    runs = sorted(map(rota.api.wait, queued), key=lambda run: run["started_at"])
    assert "".join(run["owner"][0] for run in runs) == "gmgmggg"


def test_one_persons_agents_do_not_use_up_anothers_allowance_of_jobs(rota):
    busy, other = add_user(rota, "busy"), add_user(rota, "other")

    def fails(person, number):
        job = {"action": "create", "name": f"job-{number}", "kind": "notify", "prompt": "x", "every": "1h"}
        return person.api.call_schedule_tool(str(rota.workspace), job)["failed"]

    failed = [fails(busy, number) for number in range(limits.AGENT_JOBS_A_MINUTE + 1)]

    assert failed == [False] * limits.AGENT_JOBS_A_MINUTE + [True]
    assert not fails(other, 0)
    assert other.show("job-0")["workspace"] == other.workspace_id


def test_a_destinations_name_is_each_persons_own_and_alerts_go_to_the_first_users(rota):
    admin = add_user(rota, "second", "admin")
    with Webhook() as machines, Webhook() as theirs:
        rota.api.set_destination("ops", machines.url)
        admin.api.set_destination("ops", theirs.url)
        admin.add("news", notify="Good news.", deliver=["ops"])
        admin.add("trouble", command="exit 1")

        admin.run("news")
        failure = admin.run("trouble")

        wait_until(lambda: any(failure["id"] in request["message"] for request in machines.accepted))
        assert [request["title"] for request in theirs.wait_for(1)] == ["news"]
        assert "news" not in [request["title"] for request in machines.accepted]
        assert admin.api.run(failure["id"])["deliveries"] == []
