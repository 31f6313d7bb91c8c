import sqlite3
from contextlib import closing

import pytest
from harness import instant, wait_until
from people import Person, add_user

from rota.client import Client
from rota.client.people import DoorClient, PeopleClient
from rota.core.errors import Conflict, Forbidden, Invalid, NotFound, Refused, Unauthorized

PASSWORD = "correct horse battery"


def test_a_token_speaks_as_its_user_until_it_is_revoked(server):
    alice = Person(server, server.json("user", "add", "alice", "--role", "member"))
    people = PeopleClient(alice.api)
    assert [place["path"] for place in alice.api.workspaces()] == [str(server.home.user_home("alice"))]
    assert people.account()["name"] == alice.json("account", "show")["name"] == "alice"  # on the socket, and on TCP
    assert "Admin" in alice.cli("user", "list", code=1).stderr
    with pytest.raises(Unauthorized):
        Client(server.home, "not a token").health()

    worker = alice.json("account", "token", "add", "fleet", "--scope", "worker")
    with pytest.raises(Forbidden, match="worker"):
        Client(server.url, worker["token"]).health()
    with pytest.raises(Unauthorized):
        DoorClient(server.api).sign_in(token=worker["token"])

    spare = people.make_token("spare")
    session = DoorClient(server.api).sign_in(token=spare["token"])
    with pytest.raises(NotFound):
        PeopleClient(add_user(server, "nosy", "owner").api).revoke_token(spare["id"])
    with Client(server.home, spare["token"]).transport.open("GET", "events", {}, None, 30) as stream:
        stream.readline()
        assert "spare" in alice.cli("account", "token", "revoke", spare["id"]).stdout
        assert stream.read().strip() == b""
    for ended in (spare, session):
        with pytest.raises(Unauthorized):
            Client(server.url, ended["token"]).health()
    listed = alice.cli("account", "token", "list").stdout
    assert "first (this one)" in listed and "spare" not in listed
    stored = b"".join(file.read_bytes() for file in server.home.root.glob("rota.db*"))
    assert b"fleet" in stored
    assert not any(secret.encode() in stored for secret in (alice.token, worker["token"], session["token"]))


def test_a_name_is_safe_as_a_folder_in_any_letter_case(server):
    people = PeopleClient(server.api)
    people.add("Mary.Ann")
    for name in ("", ".", "..", "../x", "a/b", "a b", "é", "-x", "x.", "x\n", "\u212a", "Agent", "ROTA", "x" * 33):
        with pytest.raises(Invalid, match="name"):
            people.add(name)
    for name in ("mary.ann", "OWNER"):
        with pytest.raises(Conflict):
            people.add(name)
    with pytest.raises(Invalid, match="super_admin"):
        people.add("root", "king")
    assert people.set_role("MARY.ANN", "Super Admin")["role"] == "super_admin"


def test_nobody_reaches_above_their_role_or_into_an_account_in_use(server):
    admin, boss = (PeopleClient(add_user(server, *who).api) for who in (("adam", "admin"), ("olga", "owner")))
    member = admin.add("mia")
    for attempt in (
        lambda: admin.add("x", "owner"),
        lambda: admin.set_role("adam", "owner"),
        lambda: admin.set_role("olga", "member"),
        lambda: admin.disable("olga"),
        lambda: admin.invite("olga"),
        lambda: boss.invite("owner"),
        lambda: boss.make_token("x", user="mia"),
        lambda: boss.sessions("mia"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    with pytest.raises(Refused, match="your own"):
        admin.disable("adam")

    assert admin.invite("mia")["url"].startswith("https://rota.example.test/invitation?code=")
    mia = PeopleClient(Client(server.home, member["token"]))
    with pytest.raises(Forbidden, match="invitation"):
        mia.change_password(PASSWORD)
    with pytest.raises(Forbidden, match="private things"):
        admin.invite("mia")

    ben = admin.add("ben")
    PeopleClient(Client(server.home, PeopleClient(server.api).make_token("x", user="ben")["token"])).change_password(
        PASSWORD
    )
    with pytest.raises(Unauthorized):
        Client(server.home, ben["token"]).health()

    # The admin saw her first token, so it does not last, makes no other, and may not become an Owner's.
    (first,) = mia.tokens()
    assert abs(instant(first["expires_at"]) - instant(member["invitation"]["expires_at"])).total_seconds() < 60
    with pytest.raises(Forbidden, match="Accept your invitation"):
        mia.make_token("second")
    second = DoorClient(server.api).sign_in(token=member["token"])["token"]
    given = PeopleClient(server.api).make_token("given", user="mia")["token"]
    boss.set_role("mia", "owner")
    for token in (member["token"], second):
        with pytest.raises(Unauthorized):
            Client(server.home, token).health()
    assert PeopleClient(Client(server.home, given)).account()["role"] == "owner"


def test_only_a_super_admin_raises_their_own_budget(server):
    una = add_user(server, "una", "owner")
    server.cli("budget", "una", "--day", "5")
    for more in ("none", "6"):
        assert "another admin" in una.cli("budget", "una", "--day", more, "--month", "50", code=1).stderr
    assert una.json("budget", "una", "--day", "4", "--month", "50")["day_micros"] == 4_000_000
    server.cli("budget", "owner", "--day", "5")
    assert server.json("budget", "owner", "--day", "none")["day_micros"] is None


def test_the_last_super_admin_stays_and_another_steps_down_with_nobodys_token(server):
    other = add_user(server, "sue", "super_admin")
    for arguments in (("role", "owner", "admin"), ("disable", "owner")):
        assert "last Super Admin" in other.cli("user", *arguments, code=1).stderr
    PeopleClient(server.api).add("sues-colleague")
    kept = PeopleClient(other.api).make_token("kept", user="sues-colleague")["token"]
    assert Client(server.home, kept).health()
    assert other.json("user", "role", "sue", "admin")["role"] == "admin"
    with pytest.raises(Unauthorized):
        Client(server.home, kept).health()


def test_an_agent_manages_nobody_and_makes_no_token(server):
    token = add_user(server, "abe", "super_admin").token
    agent = PeopleClient(Client(server.home, token, as_agent=True))
    assert agent.account()["name"] == "abe"
    for attempt in (
        lambda: agent.add("x"),
        lambda: agent.invite("abe"),
        lambda: agent.set_role("abe", "admin"),
        lambda: agent.disable("abe"),
        lambda: agent.make_token("x"),
        lambda: agent.revoke_token("current"),
        lambda: agent.change_password(PASSWORD),
        agent.sign_in_link,
    ):
        with pytest.raises(Forbidden, match="Only a person"):
            attempt()


def test_a_removed_person_leaves_only_their_files_and_history(server):
    lea, admin = add_user(server, "lea"), add_user(server, "remover", "owner")
    server.cli("share", server.workspace, "lea")
    lea.api.set_secret("KEY", "her value")
    lea.add("note", notify="Hello", every="1h", secrets=["KEY"])
    run = lea.run("note")
    (lea.workspace / "hers").touch()
    assert "Super Admin" in admin.cli("user", "rm", "lea", code=1).stderr
    assert "last Super Admin" in server.cli("user", "rm", "owner", code=1).stderr

    assert str(lea.workspace) in server.cli("user", "rm", "lea").stdout

    assert "lea" not in [user["name"] for user in server.json("user", "list")]
    assert "lea" not in [budget["user"] for budget in server.json("budget")]
    assert server.json("list", "--user", "lea") == server.json("shares") == []
    assert server.api.run(run["id"])["owner"] == "lea" and (lea.workspace / "hers").exists()
    assert server.json("audit", "--action", "remove_user")[0]["subject"] == "lea"
    with closing(sqlite3.connect(server.home.store)) as store:
        kept = "SELECT 1 FROM sealed WHERE owner = ?1 UNION SELECT 1 FROM credentials WHERE user = ?1"
        assert store.execute(kept, (lea.id,)).fetchall() == []
    assert "Nobody is named" in server.cli("user", "enable", "lea", code=1).stderr
    assert "was removed" in server.cli("user", "add", "Lea", code=1).stderr


def test_disabling_ends_access_at_once_and_pauses_their_automations(server):
    dan, people = add_user(server, "dan", "admin"), PeopleClient(server.api)
    job = dan.add_enabled("hourly", command="true", every="1h")
    dan.add("slow", command="sleep 600")
    run = dan.api.start("slow")
    session = DoorClient(server.api).sign_in(token=dan.token)["token"]
    invitation, handed_out = people.invite("dan"), PeopleClient(dan.api).add("dans-friend")

    with Client(server.url, session).transport.open("GET", "events", {}, None, 30) as stream:
        stream.readline()
        server.cli("user", "disable", "dan")
        stream.read()
    assert "disabled" in dan.cli("list", code=1).stderr
    assert not server.show(job["id"])["enabled"]
    wait_until(lambda: server.api.run(run["id"])["status"] == "cancelled")
    with pytest.raises(Refused, match="disabled"):
        people.invite("dan")

    server.cli("user", "enable", "dan")
    assert not dan.show("hourly")["enabled"]
    assert dan.enable("hourly")["enabled"]
    for token in (session, handed_out["token"]):
        with pytest.raises(Unauthorized):
            Client(server.url, token).health()
    with pytest.raises(Unauthorized):
        DoorClient(server.api).accept_invitation(invitation["code"], PASSWORD)
