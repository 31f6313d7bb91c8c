"""What was revoked, spent and delivered after a backup, when that backup is restored."""

import shutil

import httpx
import pytest
from people import add_user
from programs import needs
from projects.agent import AGENTS_SHELL

from rota.client import Client
from rota.client.people import DoorClient, PeopleClient
from rota.core.errors import Unauthorized
from rota.store import opening


def deliver(rota, key, id):
    return httpx.post(f"{rota.url}/api/v1/hooks/{key}", json={}, headers={"Idempotency-Key": id}, trust_env=False)


def works(rota, token):
    try:
        return bool(Client(rota.home, token).health())
    except Unauthorized:
        return False


def test_a_restore_brings_back_no_access_money_or_delivery(rota, model):
    people = PeopleClient(rota.api)
    ann, bob, cem = add_user(rota, "ann", "admin"), add_user(rota, "bob"), add_user(rota, "cem")
    (shared := rota.folder / "shared").mkdir()
    rota.cli("share", shared, "cem")
    laptop = people.make_token("laptop")
    people.change_password("the first password")
    bob.add("reminder", notify="Hello", every="1h")
    rota.api.set_secret("KEY", "open sesame")
    for name in ("paused", "deleted", "untouched"):
        rota.add(name, notify="Hello", every="1h")
    rota.add("agent", prompt="Look.", budget={"day": 0.000001})
    old_key = rota.add_enabled("hook", webhook=True, command="echo x >> deeds")["webhook_url"].rpartition("/")[2]
    rota.add_enabled("edited", webhook=True, command="true")
    file, with_key = rota.api.back_up()["path"], rota.json("backup", "all.tar.gz", "--with-key")["path"]

    people.revoke_token(laptop["id"])
    people.change_password("the second password", "the first password")
    people.disable("bob")
    rota.cli("user", "role", "ann", "member")
    rota.cli("unshare", shared, "cem")
    rota.api.pause("paused")
    rota.cli("edit", "edited", "--command", "false", env=AGENTS_SHELL)
    rota.api.pause("edited")  # while it waits for a yes
    rota.api.delete("deleted")
    key = rota.cli("webhook", "hook", "--replace").stdout.strip().rpartition("/")[2]
    first = rota.api.wait(deliver(rota, key, "one").json()["run"])
    assert rota.run("agent")["usage"]["cost_micros"]
    rota.stop()
    rota.home.token.write_text("a-new-token")
    for _ in range(2):  # the second replaces a store that only knows by hearsay
        assert rota.json("restore", file)["carried"]
    assert not list(rota.home.replaced.glob("*/secret.key"))
    rota.start()

    assert [works(rota, token) for token in (laptop["token"], bob.token, cem.token)] == [False, False, True]
    assert rota.token == "a-new-token" and PeopleClient(ann.api).account()["role"] == "member"
    assert rota.json("shares") == []
    assert DoorClient(rota.api).sign_in(name="owner", password="the second password")
    assert {each["name"] for each in rota.api.all_automations() if each["enabled"]} == {"untouched", "hook"}
    assert deliver(rota, old_key, "two").status_code == 401
    assert deliver(rota, key, "one").json() == {"run": first["id"], "duplicate": True}
    assert rota.run("agent")["reason"] == "budget"

    rota.stop()
    rota.home.store.write_text("damaged")
    rota.home.secret_key.unlink()
    said = rota.cli("restore", file, "--without-secrets").stdout
    assert "--keep-access" in said and "set again: secret KEY of owner." in said
    assert rota.start().api.back_up()["left_out"] == ["secret KEY of owner: the key does not open it"]
    rota.stop()
    back = rota.json("restore", with_key)
    assert (back["carried"], back["locked"]) == (False, [])
    rota.start()

    assert not any(works(rota, token) for token in (laptop["token"], ann.token, bob.token, cem.token))
    with pytest.raises(Unauthorized):
        DoorClient(rota.api).sign_in(name="owner", password="the first password")
    assert [user["name"] for user in rota.json("user", "list") if not user["disabled"]] == ["owner"]
    assert not rota.json("list", "--user", "bob")[0]["enabled"]
    waiting = deliver(rota, old_key, "one").json()["run"]
    assert "hook is paused" in [notice["title"] for notice in rota.api.notices()["items"]]
    rota.add("spell", command="echo $KEY | rev", secrets=["KEY"])
    assert rota.run("spell")["output"] == "emases nepo"
    assert rota.api.run(waiting)["status"] == "queued" and (rota.workspace / "deeds").read_text() == "x\n" * 2


def test_a_store_that_is_older_than_the_backup_brings_back_no_old_password(rota):
    people = PeopleClient(rota.api)
    people.change_password("the stolen password")
    rota.stop()
    image = shutil.copy(rota.home.store, rota.folder / "image")
    PeopleClient(rota.start().api).change_password("the second password", "the stolen password")
    file = rota.api.back_up()["path"]
    rota.stop()
    shutil.copy(image, rota.home.store)

    assert not rota.json("restore", file, "--keep-access")["carried"]
    assert DoorClient(rota.start().api).sign_in(name="owner", password="the second password")


@needs("bwrap")
def test_a_restore_runs_nothing_on_what_a_member_left_and_gives_a_leaver_nothing_back(rota):
    add_user(rota, "ann")
    (bob := add_user(rota, "bob")).add("his", notify="Hello", every="1h")
    bob.api.set_secret("HIS", "open sesame")
    for name in ("until", "since", "never"):
        (rota.folder / name).mkdir()
        rota.add_enabled(name, workspace=rota.folder / name, command="true", every="1h")
    rota.cli("share", rota.folder / "until", "bob")
    file = rota.api.back_up()["path"]
    PeopleClient(rota.api).remove("bob")
    rota.cli("share", rota.folder / "since", "ann")
    rota.stop()
    for _ in range(2):
        rota.cli("restore", file)
    rota.start()

    paused = {each["name"]: each["paused_by"] for each in rota.api.all_automations()}
    assert paused == {"until": "unshared", "since": "unshared", "never": None}
    with opening.read_only(rota.home.store) as store:
        assert store.execute("SELECT name FROM sealed").fetchall() == []
