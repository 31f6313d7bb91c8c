"""The dashboard of a gateway, showing a second real daemon."""

import signal
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from people import add_user
from playwright.sync_api import expect
from starlette.requests import Request

from rota.client.machines import MachinesClient
from rota.client.people import PeopleClient
from rota.settings import Settings
from rota.web.signin import Signer
from rota.web.visit import Site, Visit

GATEWAYS_OWN = ("/static/", "/machines", "/account", "#")


@pytest.fixture
def rota(gateway):
    return gateway


@pytest.fixture
def model(daemons):
    return daemons[1].model


@pytest.fixture
def box(unregistered_box):
    return unregistered_box


def register(rota, box):
    rota.machines.add("box", box.url, box.token)


def test_a_journey_on_another_machine(rota, box, page, model, markup):
    expect(page.locator("#nav")).to_contain_text("Library")
    assert page.locator("#machine, #nav [href='/machines']").count() == 0
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Add a machine").click()
    form = page.locator("#add")
    form.get_by_label("Name").fill("box")
    form.get_by_label("Address").fill(box.url)
    for token in (wrong := "w" * 40, box.token):
        form.get_by_label("Token", exact=True).fill(token)
        form.get_by_role("button", name="Add machine").click()
        if token == wrong:
            expect(page.locator("#problem")).to_contain_text("refuses the token")
            assert wrong not in page.content()
    expect(page.get_by_label("box", exact=True).locator(".badge")).to_have_text("ok")

    page.locator("#machine").select_option("box")
    page.get_by_role("link", name="New automation").click()
    page.locator("[name=kind][value=command]").check()
    page.locator("[name=when][value=manual]").check()
    command = "cat said; until test -e go; do sleep 0.05; done; echo later; sleep 600"
    (box.workspace / "said").write_text(markup + "\n")
    for key, value in {"name": "far", "workspace": str(box.workspace), "command": command}.items():
        page.locator(f'[id="field-{key}"]').fill(value)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Run now").click()

    expect(page.locator("#log-text")).to_contain_text(markup)
    (box.workspace / "go").touch()
    expect(page.locator("#log-text")).to_contain_text("later")
    box.api.cancel(box.runs("far")[0]["id"])
    expect(page.locator("h1")).to_contain_text("cancelled")
    assert "machine=box" in page.url and page.title().endswith("box · Rota")
    assert page.locator("#planted").count() == 0 and rota.api.all_automations() == []

    box.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#stale")).to_contain_text("The machine box is slow or out of reach")
    page.get_by_role("link", name="Machines").click()
    expect(page.get_by_label("This machine", exact=True)).to_contain_text("0 of 0 automations")
    expect(page.get_by_label("box", exact=True).locator(".badge")).to_have_text("slow")
    box.process.send_signal(signal.SIGCONT)
    expect(page.get_by_label("box", exact=True)).to_contain_text("nothing needs you")

    page.get_by_role("link", name="box", exact=True).click()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Sign out").click()
    page.goto("/runs?machine=box")
    page.locator("[name=token]").fill(rota.token)
    page.keyboard.press("Enter")
    expect(page.locator(".runs")).to_contain_text("far")

    made = PeopleClient(box.api).make_token("short-lived")
    MachinesClient(rota.api).set_token("box", made["token"], shared=True)
    page.reload()
    expect(page.locator("#link")).to_have_text("Live")
    PeopleClient(box.api).revoke_token(made["id"])
    expect(page.locator("#stale")).to_contain_text("box refuses the token")
    page.get_by_role("link", name="Machines").click()
    page.locator("#token").get_by_label("Token", exact=True).fill(box.token)
    page.get_by_role("button", name="Store token").click()
    expect(page.get_by_label("box", exact=True).locator(".badge")).to_have_text("ok")
    page.get_by_role("button", name="Remove", exact=True).click()
    page.get_by_role("button", name="Yes, remove").click()
    expect(page.get_by_label("box", exact=True)).to_have_count(0)
    assert box.show("far") and MachinesClient(rota.api).listed() == []


class Targets(HTMLParser):
    """Where a page's links and forms lead. A form that is sent by GET leads to its hidden fields."""

    def __init__(self, html):
        super().__init__()
        self.links, self.posts, self.searches = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.posts += [given[key] for key in given if key == "hx-post"]
        if tag == "a" and "href" in given:
            self.links.append(given["href"])
        elif tag == "form" and given.get("method") == "post":
            self.posts += [given["action"]] if "action" in given else []
        elif tag == "form":
            self.searches.append([])
        elif given.get("name") == "machine":
            self.searches[-1].append(tag == "select" or given["value"] == "box")


def test_every_page_works_for_a_machine_and_leads_only_to_it(rota, box, http, model):
    register(rota, box)
    model.answer("Fine.")
    steps = [{"id": "one", "command": "echo 1"}, {"id": "two", "prompt": "Look."}, {"id": "ok", "approval": "Go?"}]
    workspace = box.add("graph", steps=steps, every="1h")["workspace"]
    box.add("bad", command="false")
    box.run("graph"), box.run("bad")
    box.api.set_secret("KEY", "a value")
    todo, seen = [f"/?machine=box&workspace={workspace}"], set()

    while todo:
        answer = http.get(url := todo.pop())
        assert answer.status_code == 200 and box.token not in answer.text, url
        found = Targets(answer.text if "html" in answer.headers["content-type"] else "")
        assert all(any(fields) for fields in found.searches), url
        links = [link for link in found.links if not link.startswith((*GATEWAYS_OWN, "http"))]
        for target in links + found.posts:
            query = parse_qs(urlsplit(target).query)
            assert (query.get("machine"), query.get("workspace")) == (["box"], [workspace]), (url, target)
        for link in links:
            parts = urlsplit(link).path.split("/")
            kind = (*parts[:4], *parts[5:]) if parts[1] == "library" else (*parts, "step=" in link)
            if kind not in seen:
                seen.add(kind)
                todo.append(link)

    sections = {"", "automations", "runs", "runs.csv", "notices", "library", "connections", "projects", "settings"}
    assert sections <= {kind[1] for kind in seen}
    assert ">Clear<" not in http.get("/runs?machine=box").text
    assert ">Clear<" in http.get("/runs?machine=box&status=failed").text
    paused = http.post("/automations/graph/pause?machine=box", data={"csrf": http.csrf})
    assert "machine=box" in paused.headers["location"]
    refused = http.post("/automations/graph/enable?machine=box", data={"csrf": http.csrf})
    assert "<code>rota --machine box enable graph --test</code>" in refused.text


def test_a_member_stores_and_forgets_a_token_of_their_own(rota, box):
    register(rota, box)
    alice, there = add_user(rota, "alice"), add_user(box, "alice")

    with httpx.Client(base_url=rota.url, headers={"Authorization": f"Bearer {alice.token}"}) as pages:

        def send(do, **fields):
            return pages.post("/machines", data={"do": do, "name": "box", **fields}).status_code

        before = pages.get("/machines").text
        assert "Store token" in before and box.url not in before and "Add machine" not in before
        assert send("store token", token="w" * 40) == 404
        assert send("store token", token=there.token, whose="shared") == send("remove") == 403
        assert send("store token", token=there.token) == 303
        after = pages.get("/machines").text
        assert "Forget your token" in after and "Yes, remove" not in after and there.token not in after
        assert pages.get("/runs?machine=box").status_code == 200
        assert send("forget token") == 303 and pages.get("/runs?machine=box").status_code == 404


def test_what_a_machine_lacks_or_refuses_is_said_and_signs_nobody_out(rota, http, stopped):
    box = stopped.start()
    assert http.get("/?machine=box").status_code == 404
    box.add("kept", command="true")
    box.restart(automations=False)
    made = PeopleClient(box.api).make_token("gateway")
    rota.machines.add("box", box.url, made["token"])

    overview, kept = (http.get(f"{path}?machine=box").text for path in ("/", "/automations/kept"))
    assert "switched off" in overview and "/automations?" not in overview and "/automations/new" not in overview
    assert "kept" in kept and "Run now" not in kept and "/automations/new" not in kept
    assert "/automations/new" in http.get("/").text

    PeopleClient(box.api).revoke_token(made["id"])
    refused = http.get("/runs?machine=box")
    assert refused.status_code == 502 and "box refuses the token" in refused.text
    assert http.get("/runs").status_code == 200


def test_an_id_from_a_machine_cannot_aim_a_form_at_the_gateway(stopped):
    request = Request({"type": "http", "query_string": b"machine=box", "headers": []})
    visit = Visit(Site(stopped.home, Settings(), Signer("key"), None, None), request)

    assert visit.to("/runs/../automations/a/delete/seen") == "/nowhere?machine=box"
    assert visit.to("/runs/r/cancel#/seen") == "/runs/r/cancel%23/seen?machine=box"
    assert visit.to("/runs/r/cancel?x=/seen") == "/runs/r/cancel%3Fx%3D/seen?machine=box"
