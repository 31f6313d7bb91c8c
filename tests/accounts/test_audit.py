import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import wait_until
from people import add_user
from receivers import Webhook

from rota.api.auditing import UNAUDITED
from rota.api.server import ROUTES
from rota.client.allowances import AllowancesClient
from rota.client.library import LibraryClient
from rota.client.people import DoorClient, PeopleClient
from rota.client.reviews import ReviewClient
from rota.core import limits
from rota.core.errors import Forbidden, Invalid, NotFound, Unauthorized, Unavailable
from rota.core.library_views import ItemRef


def log(person, **only):
    """The oldest first."""
    return PeopleClient(person.api).audit(limit=1000, **only)["items"][::-1]


def told(person, **only):
    return [(entry["user"], entry["action"], entry["subject"]) for entry in log(person, **only)]


def test_only_routes_that_exist_are_left_out():
    assert {route.handler.__name__ for route in ROUTES if route.method != "GET"} > UNAUDITED


def test_the_log_says_who_did_what_and_keeps_private_things_private(server):
    server.add("alone", command="true")
    assert "second person" in server.cli("audit").stdout
    ada, olga, max_ = (add_user(server, *who) for who in (("ada", "admin"), ("olga", "owner"), ("max", "member")))

    ada.add("release", steps=[{"id": "ok", "approval": "Ship it?"}])
    ada.edit("release", description="private words")
    run = ada.api.start("release")["id"]
    wait_until(ada.api.approvals)
    server.cli("approve", run)
    (ada.workspace / ".rota/automations").mkdir(parents=True)
    (ada.workspace / ".rota/automations/filed.yaml").write_text("name: filed\ncommand: 'true'\n")
    ada.api.trust(ada.api.review(ada.workspace_id))
    ada.api.set_secret("KEY", "the secret value")
    token = PeopleClient(ada.api).make_token("laptop")["token"]
    call = {"cwd": str(ada.workspace), "arguments": {"action": "cancel", "name": "release"}}
    assert not ada.api.transport.follow("agent/schedule", call, print)["failed"]
    PeopleClient(olga.api).set_role("ada", "owner")
    with pytest.raises(Forbidden):
        PeopleClient(max_.api).disable("ada")
    for name in ("ada", "a password by mistake"):
        with pytest.raises(Unauthorized):
            DoorClient(server.api).sign_in(name=name, password="a wrong password")
    session = DoorClient(server.api, "Firefox").sign_in(token=max_.token)["token"]

    added = [("owner", "add_user", name) for name in ("ada", "olga", "max")]
    adas = [
        ("ada", "create_automation", "release"),
        ("ada", "change_automation", "release"),
        ("ada", "start_run", "release"),
        ("owner", "approve_run", "release"),
        ("ada", "trust_project", str(ada.workspace)),
        ("ada", "set_secret", "KEY"),
        ("ada", "make_token", "laptop"),
        ("ada", "delete_automation", "release"),
    ]
    common = [
        ("olga", "change_role", "ada"),
        ("max", "disable_user", "ada"),
        (None, "sign_in", "ada"),
        (None, "sign_in", "an unknown name"),
        ("max", "sign_in", "Firefox, from 127.0.0.1"),
    ]
    assert told(server) == told(ada) == added + adas + common
    assert told(olga) == added + common
    assert told(olga, search="release") == told(olga, user="ada") == []
    assert told(max_) == [added[2], common[1], common[4]]

    entries = {entry["action"]: entry for entry in log(server)}
    assert entries["change_automation"]["details"].items() >= {"keys": "description", "revision": "2"}.items()
    assert entries["change_role"]["details"]["role"] == "owner"
    assert (entries["approve_run"]["owner"], entries["approve_run"]["details"]["id"]) == ("ada", run)
    assert [action for action, entry in entries.items() if entry["by_agent"]] == ["delete_automation"]
    everything = json.dumps(log(server))
    kept_out = ("secret value", "private words", "wrong password", "by mistake", token, session, max_.token)
    assert [text for text in kept_out if text in everything] == []

    assert told(server, refused=True) == common[1:4]
    assert told(server, action="run", user="OWNER", since="1h") == [adas[3]]
    assert told(server, since="2031-01-01T00:00Z") == []
    with pytest.raises(Invalid, match="since"):
        log(server, since="yesterday-ish")
    people = PeopleClient(server.api)
    first = people.audit(limit=10)
    second = people.audit(limit=10, cursor=first["next"])
    assert (first["items"] + second["items"], second["next"]) == (log(server)[::-1], None)
    assert "disable_user (refused)" in max_.cli("audit", "--refused").stdout
    assert len(server.json("audit", "--limit", "3")) == 3


def test_a_write_that_broke_off_is_recorded_as_doubtful(server):
    una = add_user(server, "una", "admin")
    with Webhook() as chat:
        chat.status = 500
        una.api.set_destination("chat", chat.url)
        with pytest.raises(Unavailable):
            una.api.try_destination("chat")

    stored, tried = log(una, search="chat")
    assert (stored["action"], stored["details"]) == ("set_destination", {})
    assert (tried["refused"], tried["details"]) == (False, {"status": "may not have taken effect"})


def test_an_item_is_its_authors_business_until_it_is_promoted_and_a_share_its_givers(server):
    rita, onlooker = add_user(server, "rita"), add_user(server, "otto", "owner")
    digest = LibraryClient(rita.api).create("skill", "haiku")["digest"]
    ReviewClient(rita.api).submit(ItemRef("skill", "haiku"))
    ReviewClient(server.api).approve(ItemRef("skill", "rita/haiku"), digest)
    ReviewClient(server.api).promote(ItemRef("skill", "rita/haiku"), digest)
    shares, folder = AllowancesClient(server.api), server.api.register_workspace(server.workspace)
    shares.share(folder["id"], ["rita"])
    shares.unshare(folder["id"], "rita")

    hers = log(rita, search="haiku")
    assert [entry["action"] for entry in hers] == ["create_item", "submit_item", "approve_item", "promote_item"]
    assert (hers[2]["user"], hers[2]["details"]["digest"]) == ("owner", digest)
    assert told(onlooker, search="haiku") == [("owner", "promote_item", "haiku")]
    given, taken = log(server, action="share")
    assert (given["subject"], given["details"]["users"], taken["details"]["user"]) == (folder["path"], "rita", "rita")
    assert told(onlooker, action="share") == []


def test_edits_that_reach_her_automation_by_a_file_or_its_memory_are_hers_to_see(server):
    eva = add_user(server, "eva")
    (eva.workspace / ".rota").mkdir()
    (file := eva.workspace / ".rota/filed.yaml").write_text("notify: trusted")
    id = server.api.review(eva.workspace_id)["items"][0]["id"]
    eva.api.trust(eva.api.review(eva.workspace_id))
    for text in ("notify: changed since", "notify: trusted"):
        file.write_text(text)
        server.show(id)
    server.api.set_memory(id, "Planted.")
    with pytest.raises(NotFound):
        eva.api.set_memory("no-such", "Planted.")

    assert told(eva)[2:] == [(None, "change_project_file", "filed")] * 2 + [("owner", "write_memory", "filed")]
    assert [entry["details"]["status"] for entry in log(eva, action="file")] == ["untrusted", "trusted"]
    assert [revision["actor"] for revision in eva.api.revisions(id)["items"]] == ["rota"]


def test_a_sign_in_is_in_the_log_before_it_takes_effect(server):
    code = PeopleClient(server.api).add("ivy")["invitation"]["code"]
    last = "SELECT action, json_extract(details, '$.status') FROM audit ORDER BY id DESC LIMIT 1"
    with closing(sqlite3.connect(server.home.store)) as store:
        store.executescript(f"""CREATE TABLE at_the_change (action, status);
        CREATE TRIGGER at_password AFTER UPDATE OF password ON users BEGIN INSERT INTO at_the_change {last}; END;
        CREATE TRIGGER at_session AFTER INSERT ON credentials BEGIN INSERT INTO at_the_change {last}; END""")
        DoorClient(server.api).accept_invitation(code, "correct horse battery")
        DoorClient(server.api).sign_in(name="ivy", password="correct horse battery")
        seen = store.execute("SELECT * FROM at_the_change").fetchall()
        store.executescript("DROP TRIGGER at_password; DROP TRIGGER at_session")

    assert seen == [(action, "may not have taken effect") for action in ("accept_invitation",) * 2 + ("sign_in",)]
    assert [(entry["action"], "status" in entry["details"]) for entry in log(server, user="ivy")] == [
        ("accept_invitation", False),
        ("sign_in", False),
    ]


def test_a_crash_leaves_no_change_without_its_entry_and_only_old_entries_are_pruned(server):
    kai = add_user(server, "kai", "admin")
    kai.add("slow", command="touch begun; sleep 60")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kai.api.call_schedule_tool, str(kai.workspace), {"action": "run_now", "name": "slow"})
        wait_until((kai.workspace / "begun").exists)
        server.kill()
    server.start()

    assert (last := log(kai)[-1])["details"]["status"] == "may not have taken effect"
    assert (last["user"], last["action"], last["subject"]) == ("kai", "start_run", "slow")
    server.cli("prune", "--older-than", "1s")
    assert last in log(kai)
    server.set_clock(server.now() + limits.AUDIT_LIFE * 2)
    wait_until(lambda: server.api.stats()["today"] > "2031")
    server.cli("prune", "--older-than", "1s")
    assert told(server) == [("owner", "prune", "")]
