"""One Member's things, all marked, and everything that other people can ask."""

import csv
import json
import re
from types import SimpleNamespace

import pytest
from harness import wait_until
from people import add_user
from receivers import Webhook
from routes import Operation, call, events_until, http_as, operations

from rota.client import Client
from rota.client.allowances import AllowancesClient
from rota.core.errors import Conflict, Invalid, NotFound
from rota.testing import Reply
from rota.web.server import _MODULES as PAGES

MARK = "zebra"
SECRET = "quagga-0kapi-value"
# By how a path ends. A body that is refused would hide what the lookup after it answers.
BODIES = {
    "/memory": {"text": "Mine now."},
    "/trust": {"digest": "any"},
    "/shares": {"users": ["bob"]},
    "/automations/{name}": {"expected_revision": 1, "description": "Mine now."},
}


@pytest.fixture(scope="module")
def team(homes):
    rota = homes().start()
    with Webhook() as hook:
        alice, bob, adam = add_user(rota, "alice"), add_user(rota, "bob"), add_user(rota, "adam", "admin")
        AllowancesClient(adam.api).share(adam.api.register_workspace(rota.workspace)["id"], ["alice", "bob"])
        ids = fill(rota, alice, hook)
        yield SimpleNamespace(rota=rota, alice=alice, bob=bob, adam=adam, ids=ids, hook=hook)


def fill(rota, alice, hook):
    """Gives her one of everything. Returns what they can be asked for by."""
    project = alice.workspace / f"{MARK}-project"
    (project / ".rota").mkdir(parents=True)
    (project / f".rota/{MARK}-broken.yaml").write_text(f"{MARK}: [")
    (project / f".rota/{MARK}-filed.yaml").write_text(f"notify: {MARK}")
    (project / f"{MARK}.wav").symlink_to(rota.workspace)
    alice.api.set_secret("ZEBRA_KEY", SECRET)
    alice.api.set_destination(f"{MARK}-chat", hook.url)
    hook.status = 500
    rota.model.respond = lambda request: Reply(f"A {MARK} answer.")
    made = [
        alice.add(f"{MARK}-agent", rota.workspace, prompt=f"Count {MARK}s.", deliver=[f"{MARK}-chat"]),
        alice.add(f"{MARK}-fails", command=f"echo {MARK} $ZEBRA_KEY; exit 1", secrets=["ZEBRA_KEY"]),
        alice.add(f"{MARK}-asks", rota.workspace, steps=[{"id": MARK, "approval": f"A {MARK}?"}]),
        alice.add(f"{MARK}-hook", notify=MARK, webhook=True),
        alice.add(f"{MARK}-due", rota.workspace, notify=MARK, every="1h"),
        alice.add(f"{MARK}-watch", project, notify=MARK, watch="*.wav/*"),
        alice.api.create({"name": f"{MARK}-global", "notify": MARK}, "global"),
    ]
    runs = [alice.run(f"{MARK}-{name}") for name in ("agent", "fails", "asks", "global")]
    assert [run["status"] for run in runs] == ["completed", "failed", "waiting", "completed"], runs
    alice.api.set_memory(f"{MARK}-agent", MARK)
    wait_until(lambda: len(alice.api.health()["warnings"]) == 2)
    places = [place["id"] for place in alice.api.workspaces()[1:]]
    return {
        "automations": [made[0]["id"], made[3]["id"], made[0]["name"]],
        "runs": [runs[0]["id"], runs[2]["id"], runs[1]["id"][:6]],
        "workspaces": places,
        "notices": [alice.api.notices()["items"][0]["id"]],
        "secrets": ["ZEBRA_KEY"],
        "destinations": [f"{MARK}-chat"],
    }


def candidates(operation, parameter, ids):
    """A route of a kind that is not known here is given one of each."""
    if parameter in ("workspace", "automation"):
        return ids[f"{parameter}s"]
    if parameter not in ("id", "name"):
        return []
    kind = operation.path.split("/")[3]
    return ids["notices"] + ids["runs"] if kind == "notices" else ids.get(kind) or [each[0] for each in ids.values()]


def sweep(rota, person):
    """What each GET route answers that needs no id: plainly, and with each way of asking for more."""
    asked = [{}, {"detail": "true", "search": MARK[:3]}, {"cwd": str(rota.workspace), "after": 0, "period": "7d"}]
    with http_as(rota, person.token) as http:
        return {
            f"{operation} {given}": call(http, operation, given)[1]
            for operation in operations(rota)
            for given in asked
            if operation.method == "GET" and "{" not in operation.path
            if not given or given.keys() & {name for name, *_ in operation.parameters}
        } | {"/metrics": http.get("/metrics").text}


def marked(answers, ids):
    pattern = re.compile("|".join([MARK, *(id for each in ids.values() for id in each if len(id) > 6)]), re.IGNORECASE)
    return {route.partition(" {")[0] for route, text in answers.items() if pattern.search(text)}


def test_nothing_of_hers_is_in_any_list_total_metric_or_warning_of_another_member_or_an_admin(team):
    her_own = sweep(team.rota, team.alice)
    lists = "automations runs approvals notices workspaces secrets destinations stats timeline health agent/notices"

    assert marked(her_own, team.ids) >= {*(f"GET /{name}" for name in lists.split()), "/metrics"}
    for other in (team.bob, team.adam):
        assert marked(answers := sweep(team.rota, other), team.ids) == set()
        stats = other.api.stats()
        assert [stats[key] for key in ("runs", "automations", "active", "needs_attention", "tokens")] == [0] * 5
        assert (stats["median_ms"], stats["days"]) == (None, [])
        assert 'rota_spent_dollars{period="day"} 0\n' in answers["/metrics"]
    assert SECRET not in json.dumps([her_own, sweep(team.rota, team.rota)])


def test_nothing_of_hers_is_on_anothers_pages_or_in_their_csv(team):
    paths = [path for module in PAGES for method, path, _ in module.page.all if method == "GET" and "{" not in path]

    def pages(person, /, **query):
        with http_as(team.rota, person.token) as http:
            return {
                path: call(http, Operation("GET", path, None, (("person", "query", False),)), query)[1]
                for path in paths
            }

    assert marked(pages(team.alice), team.ids) >= {"/", "/runs", "/runs.csv", "/automations", "/notices", "/audit"}
    assert marked(pages(team.bob), team.ids) == marked(pages(team.adam), team.ids) == set()
    assert marked(pages(team.adam, person="alice"), team.ids) == set()
    hers = pages(team.rota, person="alice")
    assert {row["owner"] for row in csv.DictReader(hers["/runs.csv"].splitlines(keepends=True))} == {"alice"}
    assert re.search(r"<h1>Notices.*>alice<", hers["/notices"])
    assert "Mark read" not in hers["/notices"]
    with http_as(team.rota, team.rota.token) as http:  # it would mark none of hers
        assert ("Mark all 2 as seen" in hers["/runs"], "Mark all" in http.get("/runs").text) == (True, False)


# After the sweeps: a person's refused requests, with the ids that they typed, stay in their own audit log.
@pytest.mark.parametrize("who", ["bob", "adam"])
def test_asking_for_her_things_by_any_route_is_answered_as_if_they_did_not_exist(team, who):
    def state():
        api = team.alice.api
        return api.all_automations(), api.runs(), api.secrets(), api.stats(), api.notices(unread=True)["items"][0]["id"]

    before, compared = state(), 0
    with http_as(team.rota, getattr(team, who).token) as http:
        for operation in operations(team.rota):
            body = next((body for end, body in BODIES.items() if operation.path.endswith(end)), None)
            for name, *_ in operation.parameters:
                for real in candidates(operation, name, team.ids):
                    unreal = real[:-3] + "qqq"
                    (status, text), absent = (call(http, operation, {name: id}, body) for id in (real, unreal))
                    undated = [re.sub(r"\d{4}-[\d:.T-]+Z", "", each) for each in (text, absent[1])]
                    assert (status, undated[0].replace(real, unreal)) == (absent[0], undated[1]), (operation, real)
                    compared += 1

    assert compared > 200
    assert state() == before


def test_her_ids_are_as_useless_in_a_body_and_her_name_as_a_filter(team):
    bob, hers = team.bob, team.alice.workspace_id
    as_alice = Client(team.rota.home, bob.token)
    as_alice.user = "alice"

    with pytest.raises(Invalid, match="not the id of a registered workspace"):
        bob.api.create({"name": "mine", "notify": "x", "workspace": hers})
    with pytest.raises(Invalid, match="not the id of a registered workspace"):
        bob.api.call_tool("web_fetch", hers, {})
    with pytest.raises(Invalid, match="there is no automation"):
        bob.add("follower", team.rota.workspace, notify="x", after=f"{MARK}-due")
    with pytest.raises(Invalid, match=r"There is no secret 'ZEBRA_KEX'\. `rota"):  # and no "Did you mean"
        bob.add("thief", command="true", secrets=["ZEBRA_KEX"])
    for ask in (as_alice.runs, as_alice.stats, as_alice.notices, as_alice.automations, as_alice.mark_all_seen):
        with pytest.raises(NotFound, match="no user 'alice' whose things you can see"):
            ask()
    assert bob.api.mark_read(team.ids["notices"]) == bob.api.mark_all_seen() == 0
    for action in ("list", "history"):
        assert MARK not in json.dumps(bob.api.call_schedule_tool(str(team.rota.workspace), {"action": action}))


def test_each_persons_stream_holds_only_their_own_events(team):
    last = team.bob.add("the-end", notify="x")["id"]
    team.bob.api.delete(last)

    def events(person):
        with http_as(team.rota, person.token) as http:
            return events_until(http, lambda event: event["automation_id"] == last)

    assert len(events(team.bob)) == 1
    assert {event["run"] for event in events(team.rota)} >= set(team.ids["runs"][:2])


def test_a_guess_at_her_secret_is_not_confirmed_by_being_redacted(team):
    team.bob.add("guess", notify=f"Is it {SECRET}?")

    assert team.bob.run("guess")["output"] == f"Is it {SECRET}?"
    assert team.alice.runs(f"{MARK}-fails")[0]["output"] == f"{MARK} [redacted]"


def test_a_super_admin_sees_whose_everything_is_and_their_own_name_wins(team):
    rota, alice, bob = team.rota, team.alice, team.bob
    theirs = [person.add("digest", rota.workspace, notify=person.name)["id"] for person in (alice, bob)]

    with pytest.raises(Conflict, match=r"(?s)\(bob\).*\(alice\)"):
        rota.show("digest")
    assert rota.json("show", "digest", "--user", "bob")["id"] == theirs[1]
    own = rota.add("digest", notify="mine")
    assert (rota.show("digest")["id"], own["owner"]) == (own["id"], "owner")
    assert "owner" not in alice.show("digest")
    assert re.search(r"NAME +OWNER .*\ndigest +(alice|bob|owner) ", rota.cli("list").stdout)
    assert re.search(rf"\n{MARK}-agent +alice ", rota.cli("stats").stdout)
    assert {run["owner"] for run in rota.json("runs", "--user", "alice", "--search", MARK)} == {"alice"}
    hers = rota.json("stats", "--user", "alice")
    assert {row.pop("owner") for row in hers["by_automation"]} == {"alice"}
    assert hers == alice.api.stats()
    assert [automation["notify"] for automation in rota.json("export")] == ["mine"]
    edited = rota.json("edit", "digest", "--user", "bob", env={"EDITOR": "sed -i s/bob/robert/"})
    assert (edited["notify"], edited["owner"]) == ("robert", "bob")
    assert rota.json("inbox") == [] != rota.json("inbox", "--user", "alice")
    assert (rota.api.mark_all_seen(), alice.api.stats()["needs_attention"]) == (0, 2)
    assert MARK not in json.dumps(rota.api.call_schedule_tool(str(rota.workspace), {"action": "list"}))


def test_what_a_super_admin_does_to_her_automation_has_her_rights_and_secrets(team):
    rota = team.rota
    rota.api.set_secret("ZEBRA_KEY", "another-value")
    hers = team.alice.add("length", command="echo ${#ZEBRA_KEY}", secrets=["ZEBRA_KEY"])

    run = rota.run(hers["id"])

    assert (run["output"], run["owner"], run["actor"]) == (str(len(SECRET)), "alice", "owner")
    with pytest.raises(Invalid, match="outside"):
        rota.edit(hers["id"], allow_paths=[str(rota.user_home)])
    with pytest.raises(Invalid, match="stays with its owner"):
        rota.edit(hers["id"], workspace=team.bob.workspace_id)
