import json
import subprocess

import httpx
from harness import ROTA
from people import add_user
from playwright.sync_api import expect
from web.controls import press

from rota.client.allowances import AllowancesClient
from rota.client.people import PeopleClient

PASSWORD = "correct horse battery"


def link_of(person):
    return PeopleClient(person.api).sign_in_link()["url"]


def go(page, name):
    page.get_by_label("Menu").click()
    page.locator("#menu").get_by_role("link", name=name).click()


def test_a_person_is_invited_given_a_folder_and_a_budget_and_disabled(rota, page, visit, markup):
    expect(page.locator("#menu a")).to_have_text(["Add a machine", "Settings"])
    assert [page.goto(path).status for path in ("/account", "/people", "/shares", "/audit")] == [404] * 4
    admin = visit(link_of(add_user(rota, "adam", "admin")))

    go(admin, "People")
    expect(admin.get_by_label("Role").locator("option")).to_have_text(["Member", "Admin"])
    admin.get_by_label("Name").fill(markup[:32])
    press(admin, "Add and invite")
    expect(admin.get_by_role("alert")).to_contain_text("ASCII letters")
    admin.get_by_label("Name").fill("mia")
    press(admin, "Add and invite")
    invitation = admin.get_by_label("Send this link to mia").input_value()

    mia = visit(f"{rota.url}/sign-in")
    for again, title in (("a different one", "Welcome to Rota"), (PASSWORD, "Nothing is on the rota yet")):
        mia.goto(invitation)
        mia.get_by_label("New password").fill(PASSWORD)
        mia.get_by_label("The same again").fill(again)
        press(mia, "Set it and sign in")
        expect(mia.get_by_role("heading", level=1)).to_have_text(title)
    expect(mia.locator("#menu a")).to_have_text(["Account", "Audit log", "Add a machine"])
    assert [mia.goto(path).status for path in (invitation, "/people", "/shares", "/settings")] == [401, 403, 403, 403]
    mia.goto("/automations/new")
    expect(mia.locator("#field-workspace")).to_have_value(str(rota.home.user_home("mia")))
    assert (mia.locator("#field-allow_paths").count(), mia.locator("#field-extensions").count()) == (1, 0)

    admin.get_by_role("link", name="mia").click()
    expect(admin.get_by_role("button", name="Reset password")).to_have_count(0)
    admin.get_by_label("US dollars a day").fill("2.50")
    press(admin, "Set budget")
    expect(admin.locator("#budget")).to_contain_text("of $2.50")
    go(admin, "Shares")
    admin.get_by_label("Folder").fill(str(rota.workspace))
    admin.get_by_label("mia").check()
    press(admin, "Share")
    expect(admin.get_by_role("region", name=str(rota.workspace))).to_contain_text("mia")

    go(mia, "Account")
    expect(mia.locator("#yours")).to_contain_text(str(rota.workspace))
    mia.get_by_label("Label").fill(markup)
    press(mia, "Make token")
    token = mia.locator("#once").input_value()
    assert rota.json("account", "show", env={"ROTA_TOKEN": token})["name"] == "mia"
    press(mia, "Revoke")
    press(mia, "Yes, revoke")
    expect(mia.locator("#tokens")).to_contain_text("No tokens")
    rota.cli("list", env={"ROTA_TOKEN": token}, code=1)

    phone = visit(f"{rota.url}/sign-in", viewport={"width": 360, "height": 700})
    phone.goto("/audit")
    for password in ("a wrong password", PASSWORD):
        phone.get_by_label("Name").fill("mia")
        phone.get_by_label("Password", exact=True).fill(password)
        press(phone, "Sign in")
    expect(phone.locator("#entries")).to_contain_text(markup)
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    assert phone.locator("#planted").count() == 0
    phone.get_by_label("Refused").check()
    expect(phone.locator("#entries tbody tr")).to_have_count(1)
    expect(phone.locator("#link")).to_have_text("Live")
    mia.get_by_label("Present password").fill(PASSWORD)
    for label in ("New password", "The same again"):
        mia.get_by_label(label).fill("another good password")
    press(mia, "Change password")
    expect(phone.locator("#link")).to_have_text("Signed out")
    expect(mia.locator("#sessions").get_by_role("group")).to_have_count(1)

    press(admin, "Stop sharing")
    press(admin, "Yes, stop sharing")
    expect(admin.get_by_text("You share nothing.")).to_be_visible()
    admin.goto("/people/owner")
    expect(admin.locator("main").get_by_role("button")).to_have_count(0)
    admin.goto("/people/mia")
    press(admin, "Disable")
    press(admin, "Yes, disable")
    expect(mia.locator("#link")).to_have_text("Signed out")
    press(admin, "Enable")
    admin.get_by_label("Role").select_option("admin")
    press(admin, "Change role")
    expect(admin.locator(".heading p")).to_have_text("Admin")


def test_each_visitor_sees_their_own_things_and_a_super_admin_whose_they_are(rota, page, visit):
    ada, bob = add_user(rota, "ada", "admin"), add_user(rota, "bob")
    shared = rota.api.register_workspace(rota.workspace)["id"]
    AllowancesClient(rota.api).share(shared, ["ada", "bob"])
    job = bob.add("bobs-job", rota.workspace, notify="Hello")
    ada.add("adas-job", notify="Hello")

    page.goto("/automations")
    expect(page.locator("article h2")).to_have_text(["adas-job ada", "bobs-job bob"])
    page.get_by_label("Show the person").select_option("bob")
    expect(page.locator("article h2")).to_have_text(["bobs-job bob"])
    page.get_by_role("link", name="Edit").click()
    page.locator("#field-notify").fill("Changed")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_contain_text("bobs-job bob")
    assert (bob.show("bobs-job")["notify"], bob.show("bobs-job")["workspace"]) == ("Changed", job["workspace"])

    add_user(rota, "leaver")
    page.goto("/people/leaver")
    for button in ("Disable", "Yes, disable", "Remove", "Yes, remove"):
        press(page, button)
    expect(page).to_have_url(f"{rota.url}/people")
    expect(page.locator("main").get_by_role("link", name="leaver")).to_have_count(0)

    page.goto(link_of(bob))
    page.get_by_role("link", name="Stay owner").click()
    expect(page.get_by_label("Menu")).to_contain_text("owner")
    page.goto(link_of(bob))
    press(page, "Use the link")
    expect(page.get_by_label("Menu")).to_contain_text("bob")
    assert PeopleClient(rota.api).sessions() == []

    argv = [ROTA, "web", "--port", "0", "--json"]
    with subprocess.Popen(argv, env=rota.env, stdout=subprocess.PIPE) as web:
        try:
            url = json.loads(web.stdout.readline())["url"]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                assert http.get("/automations").status_code == 401
                for person, sees in ((ada, "adas-job"), (bob, "bobs-job")):
                    http.post("/sign-in", data={"token": person.token})
                    text = http.get("/automations").text
                    assert [name for name in ("adas-job", "bobs-job") if name in text] == [sees]
                with http.stream("GET", "/events") as stream:
                    next(lines := stream.iter_lines())
                    ada.run("adas-job")
                    bob.api.delete("bobs-job")
                    assert job["id"] in next(line for line in lines if "automation" in line)
        finally:
            web.terminate()
