from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from harness import instant, wait_until
from hypothesis import given
from hypothesis import strategies as st
from people import Person, add_user

from rota.client import Client
from rota.client.people import DoorClient, PeopleClient
from rota.core import limits
from rota.core.errors import Invalid, RotaError, Unauthorized
from rota.core.origin import client_address
from rota.core.rate import Rate
from rota.service.passwords import network_of

PASSWORD = "café au lait 1"
NOW, MINUTE = datetime(2030, 1, 1, tzinfo=UTC), timedelta(minutes=1)


def door(server, address="192.0.2.1"):
    """As the proxy would pass a request from that address on."""
    client = Client(server.url)
    client.transport.headers["X-Forwarded-For"] = f"203.0.113.99, {address}"
    return DoorClient(client)


def outcome(door, name, password):
    try:
        return door.sign_in(name=name, password=password)["user"]
    except RotaError as error:
        return error.code


def works(server, credential):
    headers = {"Authorization": f"Bearer {credential['token']}"}
    return httpx.get(f"{server.url}/api/v1/account", headers=headers, trust_env=False).status_code == 200


def pass_time(server, span):
    server.set_clock(then := server.now() + span)
    link = PeopleClient(server.api).sign_in_link
    wait_until(lambda: instant(link()["expires_at"]) >= then + limits.LINK_LIFE)


def test_an_invitation_sets_a_password_once_and_ends_every_other_way_in(server):
    added = PeopleClient(server.api).add("ines")
    first, second = added["invitation"]["code"], server.json("user", "invite", "ines")["code"]
    assert door(server).look_at_invitation(second) == {"name": "ines", "resets": False}
    assert not works(server, {"token": second})
    for weak in ("short", "aaaaaaaaaaaa", "x" * 2000):
        with pytest.raises(Invalid, match="password"):
            door(server).accept_invitation(second, weak)

    session = door(server).accept_invitation(second, PASSWORD)

    assert works(server, session) and not works(server, added)
    for used in (first, second, session["token"]):
        with pytest.raises(Unauthorized):
            door(server).accept_invitation(used, "another password")
    other = door(server).sign_in(name="INES", password="cafe\u0301 au lait 1")
    stored = b"".join(file.read_bytes() for file in server.home.root.glob("rota.db*"))
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored

    ines = Person(server, added | {"token": session["token"]})
    assert [one["current"] for one in ines.json("account", "session", "list")] == [False, True]
    assert "present password" in ines.cli("account", "password", input="wrong\na new password\n", code=1).stderr
    ines.cli("account", "password", input=f"{PASSWORD}\na new password\n")
    assert works(server, session) and not works(server, other)
    assert [outcome(door(server), "ines", word) for word in (PASSWORD, "a new password")] == ["unauthorized", "ines"]
    ines.cli("account", "session", "end", session["id"])
    assert not works(server, session)


def test_guessing_is_limited_and_no_stranger_locks_a_person_out(server):
    door(server).accept_invitation(PeopleClient(server.api).add("gus")["invitation"]["code"], PASSWORD)
    tries = limits.SIGN_IN_TRIES

    def guess(name, address):
        with ThreadPoolExecutor(tries + 2) as threads:
            return sorted(threads.map(lambda _: outcome(door(server, address), name, "a guess"), range(tries + 2)))

    limited = ["too_many"] * 2 + ["unauthorized"] * tries
    assert guess("gus", "198.51.100.1") == guess("nobody", "198.51.100.1") == limited
    assert outcome(door(server, "198.51.100.1"), "gus", PASSWORD) == "too_many"
    for name in ("somebody", "anybody"):
        assert guess(name, "198.51.100.1") == limited
    assert outcome(door(server, "198.51.100.1"), "one-more", "a guess") == "too_many"

    for address in ("198.51.100.2", "198.51.100.3", "2001:db8::1"):
        assert guess("gus", address) == limited
    assert outcome(door(server, "198.51.100.9"), "gus", PASSWORD) == "too_many"
    assert outcome(door(server), "gus", PASSWORD) == "gus"  # where he has signed in before

    pass_time(server, limits.SIGN_IN_PAUSE)
    assert outcome(door(server, "198.51.100.9"), "gus", PASSWORD) == "gus"


def test_links_tokens_invitations_and_sessions_expire(server):
    eve = add_user(server, "eve")
    people, ways_in = PeopleClient(eve.api), door(server)
    link, token = people.sign_in_link(), people.make_token("brief", expires="1h")
    of_token, session = (ways_in.sign_in(token=secret) for secret in (token["token"], eve.token))
    invitation = PeopleClient(server.api).invite("eve")

    pass_time(server, limits.LINK_LIFE)
    with pytest.raises(Unauthorized):
        ways_in.sign_in(link=link["code"])
    assert works(server, token) and works(server, of_token) and ways_in.look_at_invitation(invitation["code"])

    pass_time(server, limits.INVITATION_LIFE)
    with pytest.raises(Unauthorized):
        ways_in.accept_invitation(invitation["code"], PASSWORD)
    assert [works(server, one) for one in (token, of_token, session)] == [False, False, True]

    pass_time(server, limits.SESSION_LIFE)
    assert not works(server, session)


def test_a_session_outlives_a_restart_but_not_the_token_file_that_it_came_from(server):
    sessions = [door(server).sign_in(token=token) for token in (server.token, add_user(server, "tom").token)]
    assert works(server.restart(), sessions[0])
    server.home.token.unlink()
    server.restart()
    assert [works(server, session) for session in sessions] == [False, True]


@given(st.lists(st.integers(0, 200), max_size=60))
def test_an_allowance_gives_its_burst_and_then_one_try_a_period(gaps):
    allowance, now, taken = Rate(5, MINUTE), NOW, []
    for gap in gaps:
        now += timedelta(seconds=gap)
        wait = allowance.wait("key", now)
        assert wait <= MINUTE
        if not wait:
            allowance.take("key", now)
            taken.append(now)

    assert len(taken) >= min(5, len(gaps))
    assert all(len(taken) - index <= 5 + (taken[-1] - at) / MINUTE for index, at in enumerate(taken))
    assert allowance.wait("key", NOW - timedelta(days=9)) <= MINUTE


def test_an_allowance_keeps_a_bounded_number_of_keys():
    allowance = Rate(1, MINUTE)
    for key in range(30_000):
        allowance.take(str(key), NOW)
    assert len(allowance) == 10_000
    assert allowance.wait("29999", NOW) == MINUTE


def test_only_what_the_proxy_added_counts_as_the_address():
    assert client_address("127.0.0.1", ["192.0.2.1"], proxied=False) == "127.0.0.1"
    assert client_address("127.0.0.1", ["192.0.2.1", "192.0.2.2, 192.0.2.3"], proxied=True) == "192.0.2.3"
    assert client_address(None, ["<b>"], proxied=True) == "127.0.0.1"
    assert network_of("2001:db8::1") == network_of("2001:db8::2:3") != network_of("2001:db8:0:1::1")
    assert network_of("::ffff:192.0.2.1") == network_of("192.0.2.1")
