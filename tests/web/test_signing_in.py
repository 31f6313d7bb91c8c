import json
import os
import pty
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from full_disk import fillable, full_disk
from harness import ROTA
from people import add_user
from playwright.sync_api import expect

from rota.client.people import PeopleClient
from rota.web import signin
from rota.web.signin import Signer
from rota.web.visit import own_path


def get(url, **options):
    return httpx.get(url, trust_env=False, **options)


def test_a_link_signs_in_once_and_stays_in_no_address(rota, visit):
    link = rota.cli("token", "--link").stdout.strip()
    page = visit(link)

    expect(page.get_by_role("heading", name="Nothing is on the rota yet")).to_be_visible()
    assert page.url == f"{rota.url}/"
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert rota.token not in link + cookie["value"] + page.content()
    expect(visit(link).get_by_role("alert")).to_contain_text("This link has been used")


def test_another_server_on_this_machine_gets_nothing_that_signs_in(rota, visit):
    rota.add("job", command="true")
    page = visit(rota.cli("token", "--link").stdout.strip())
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(dict(self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<html><form method="post" action="{rota.url}/sign-in"><button>Go</button>'.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        tab = page.context.new_page()
        tab.goto(f"http://127.0.0.1:{server.server_port}")
        tab.get_by_role("button").click()
        expect(tab.get_by_text("another site's pages are refused")).to_be_visible()
        server.shutdown()

    cookie = heard[0]["Cookie"].partition("=")[2]
    assert get(f"{rota.url}/runs", headers=heard[0]).status_code == 401
    assert get(f"{rota.url}/api/v1/runs", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401
    assert tab.goto(f"{rota.url}/runs").status == 200  # as from a bookmark, or a link in a notice
    page.goto("/automations")
    tools = page.context.new_cdp_session(page)
    for _ in range(2):
        with page.expect_response(lambda response: response.ok and response.request.is_navigation_request()):
            tools.send("Page.reload", {"ignoreCache": True})
        expect(page.get_by_role("link", name="job")).to_be_visible()


def test_a_browser_with_no_service_worker_is_asked_before_it_gets_a_whole_cookie(rota, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(rota.cli("token", "--link").stdout.strip())
        assert context.request.get(rota.url).status == 401
        page.get_by_role("button", name="Sign in anyway").click()
        expect(page.get_by_role("heading", name="Nothing is on the rota yet")).to_be_visible()


def test_the_token_signs_in_at_the_page_that_was_wanted_and_signing_out_ends_it(rota, visit):
    page = visit(f"{rota.url}/sign-in")
    page.goto("/runs?status=failed")
    page.get_by_label("Or paste").fill("not-it")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this Rota's token")
    page.get_by_label("Or paste").fill(f" {rota.token} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{rota.url}/runs?status=failed")

    page.get_by_label("Menu").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Rota")).to_be_visible()
    assert page.goto("/runs").status == 401


def test_pages_and_streams_refuse_strangers_and_other_sites(rota, http):
    rota.add("job", command="true")
    run = rota.run("job")["id"]
    for path in ("/", "/runs.csv", "/events", f"/runs/{run}/log", f"/runs/{run}/log.txt", "/frame"):
        assert get(rota.url + path).status_code == 401, path
        assert get(rota.url + path, headers={"Authorization": "Bearer wrong"}).status_code == 401, path
        for foreign in ({"Host": "other.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}):
            assert http.get(path, headers=foreign).status_code == 403, (path, foreign)
        with http.stream("GET", path) as allowed:
            assert allowed.status_code == 200, path
    assert get(rota.url, headers={"Authorization": f"Bearer {rota.token}"}).status_code == 200
    policy = http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_a_cookie_alone_changes_nothing(rota, http):
    rota.add("job", command="true")
    start, form, as_text = "/automations/job/run", {"csrf": http.csrf}, {"Content-Type": "text/plain"}
    another_port = {"Origin": "http://127.0.0.1:1"}

    assert http.post(start, data={"back": "/"}).status_code == 403
    assert http.post(start, data={"csrf": "0" * 32}).status_code == 403
    assert http.post(start, data=form, headers=another_port).status_code == 403
    assert http.post(start, content=json.dumps(form), headers=as_text).status_code == 415
    assert http.post("/api/v1/automations/job/runs", content="{}", headers=as_text).status_code == 401
    assert http.get("/api/v1/events").status_code == 401
    assert http.get(start).status_code == 405
    assert http.post(start, data={**form, "more": "x" * (4 << 20)}).status_code == 413
    assert rota.runs() == []
    assert http.post(start, data=form).status_code == 303
    assert len(rota.runs()) == 1


def test_up_gives_a_link_to_a_person_and_none_to_a_log(stopped):
    def said_to(writer, reader):
        stopped.process = subprocess.Popen([ROTA, "up"], env=stopped.env, stdout=writer)
        os.close(writer)
        with open(reader) as lines:
            text = lines.readline() + lines.readline()
            stopped.stop()
        return text

    assert "/sign-in?code=" in said_to(*reversed(pty.openpty()))
    logged = said_to(*reversed(os.pipe()))
    assert "rota token --link" in logged
    assert "code=" not in logged

    for flags in (["--detach"], ["--detach", "--json"]):
        try:
            link = re.search(r"http://[^\s\"]+code=[\w-]+", stopped.cli("up", *flags).stdout)[0]
            assert get(link).status_code == 303
        finally:
            stopped.cli("down")
    assert "code=" not in stopped.home.daemon_log.read_text()


def test_a_signed_link_expires_and_works_for_one_token_only(monkeypatch):
    signer, other, now = Signer("one"), Signer("two"), time.time()
    code, late = (signer.link("http://rota").partition("code=")[2] for _ in range(2))

    assert signer.cookie != other.cookie
    assert not other.redeem(code)
    assert not any(signer.redeem(junk) for junk in ("", "-", "é-é-é", f"f{code}"))
    assert [signer.redeem(code), signer.redeem(code)] == ["one", None]
    monkeypatch.setattr(time, "time", lambda: now + signin.LINK_SECONDS + 5)
    assert not signer.redeem(late)


@pytest.mark.parametrize("url", ["", "https://other.example", "//other.example", "/\\other.example", "/\t/other"])
def test_a_form_never_returns_to_another_site(url):
    assert own_path(url) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_with_a_full_disk_one_can_still_sign_in_and_look(stopped):
    rota = fillable(stopped).start()
    rota.add("job", notify="x")
    ann, people = add_user(rota, "ann"), PeopleClient(rota.api)

    with httpx.Client(base_url=rota.url, trust_env=False, timeout=60, follow_redirects=True) as http:
        with full_disk(rota):
            link = rota.json("token", "--link")["sign_in_url"]
            page = http.get(link).text
            assert "Is the disk full" in page
            assert "job" in http.get("/automations").text
            assert get(link).status_code == 401
            assert len(people.sessions()) == 1
            http.post("/sign-out", data={"csrf": re.search(r'name="csrf" value="(\w+)"', page)[1]})
            assert people.sessions() == []

            assert http.post("/sign-in", data={"token": ann.token}).status_code == 200

        people.disable("ann")
        people.enable("ann")
        assert http.get("/").status_code == 401


def test_a_browser_may_leave_in_the_middle_of_a_form(rota):
    with socket.create_connection(("127.0.0.1", httpx.URL(rota.url).port)) as browser:
        head = "POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"
        browser.sendall(f"{head}Content-Length: 9\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in browser.recv(100)

    rota.stop()
    assert rota.errors() == ""
