"""Every role against every route of the OpenAPI document."""

from pathlib import Path

import pytest
from people import add_user
from routes import call, http_as, operations

from rota.client.people import PeopleClient
from rota.core.policy import ROLES

ADMITTED = {
    "public": {None, *ROLES},
    "users": set(ROLES),
    "admins": {"admin", "owner", "super_admin"},
    "super_admins": {"super_admin"},
    "workers": {"admin", "owner", "super_admin"},
}
LINES = Path(__file__).with_name("rules.txt").read_text().splitlines()
RULES = {
    f"{method} {path}": rule
    for rule, methods, path in (line.split() for line in LINES if line and not line.startswith("#"))
    for method in methods.split(",")
}


@pytest.fixture(scope="module")
def rota(homes):
    return homes().start()


def test_every_route_has_the_rule_that_was_meant_for_it(rota):
    assert {str(operation): operation.rule for operation in operations(rota)} == RULES


@pytest.mark.parametrize("role", [None, *ROLES])
def test_a_route_admits_exactly_the_roles_of_its_rule(rota, role):
    turned_away, expected = {}, {}
    with http_as(rota, role and add_user(rota, f"a-{role}", role).token) as http:
        for operation in operations(rota):
            if role not in ADMITTED[RULES[str(operation)]]:
                expected[str(operation)] = 403 if role else 401
            elif str(operation) == "POST /shutdown":
                continue
            status, text = call(http, operation)
            assert status != 500, (str(operation), text)
            if status == 403 or (status == 401 and "Authorization" in text):
                turned_away[str(operation)] = status

    assert turned_away == expected


def test_a_workers_token_opens_only_the_routes_for_workers(rota):
    with http_as(rota, PeopleClient(rota.api).make_token("worker", scope="worker")["token"]) as http:
        opened = {str(operation) for operation in operations(rota) if call(http, operation)[0] != 403}

    assert opened == {route for route, rule in RULES.items() if rule in ("workers", "public")}
