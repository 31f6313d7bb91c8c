import csv
import io
import re

from playwright.sync_api import expect
from web.controls import fetched, press

from rota.testing import Call, Reply
from rota.web.signin import Signer


def test_from_a_template_to_an_enabled_automation_and_on_to_deleting_it(rota, model, page, markup):
    page.get_by_role("link", name="docs-drift").click()
    page.get_by_label("Name", exact=True).fill(markup)
    page.get_by_label("Workspace", exact=True).fill(str(rota.workspace))
    model.answer("The **port** is wrong.")
    press(page, "Save, test and enable")

    expect(page.locator("#test")).to_contain_text("The test passed, and the automation is enabled.")
    expect(page.locator("#output strong")).to_have_text("port")
    assert rota.show(markup)["enabled"]

    page.get_by_role("link", name="Automations").click()
    card = page.get_by_role("article", name=markup)
    for fact in ("At 09:00 on Monday", "revision 1, tested", "completed", "read only", "1 run · 120 tokens"):
        expect(card).to_contain_text(fact)
    press(card, "Pause")
    expect(card.locator("header .badge")).to_have_text("paused")
    press(card, "Enable")
    expect(card.locator("header .badge")).to_have_text("enabled")

    card.get_by_role("link", name="Edit").click()
    page.get_by_label("Prompt", exact=True).fill("Look again.")
    press(page, "Save")
    expect(page.locator("h1")).to_contain_text("paused (changed since its test)")
    page.get_by_role("link", name="Revisions").click()
    expect(page.locator("#revision-2 .added")).to_have_text("+prompt: Look again.")
    expect(page.locator("#revision-2 .removed")).to_contain_text("Compare the README")

    page.go_back()
    press(page, "Delete")
    press(page, "Yes, delete")
    expect(page.get_by_text("There are none yet")).to_be_visible()
    page.goto("/runs")
    expect(page.locator(".runs tbody tr")).to_contain_text(markup)


def test_other_peoples_text_stays_text_and_every_page_fits_a_phone(rota, model, visit, markup):
    (folder := rota.folder / markup.replace("/", "")).mkdir()
    rota.api.set_destination(markup, "json://127.0.0.1:1")
    rota.add("elsewhere", command=f"cat <<'END'; exit 3\n{markup}{'x' * 300}\nEND")
    job = rota.add(markup, folder, description=markup, prompt=markup + "x" * 300, every="1h")
    rota.add(f"{markup} {'n' * 50}", notify=markup)
    answer = f"{markup}\n\n![chart]({rota.url}/pixel.png) [go](javascript:alert(1)) [home](/sign-out)"
    rota.api.set_memory(markup, markup)
    model.queue(Reply(thinking=markup, calls=[Call("read", path=markup)]), Reply(answer))
    runs = [rota.run(name)["id"] for name in (markup, "elsewhere", f"{markup} {'n' * 50}")]
    page = visit(Signer(rota.token).link(rota.url), viewport={"width": 360, "height": 700})

    own = f"/automations/{job['id']}"
    lists = [
        "/",
        "/automations",
        "/runs",
        "/notices",
        "/connections",
        f"/runs?search={markup}",
        f"/automations/{markup[:3]}",
    ]
    for path in [*lists, own, f"{own}/edit", f"{own}/revisions", *(f"/runs/{id}" for id in reversed(runs))]:
        page.goto(path)
        assert markup.replace("/", "") in page.text_content("body"), path
        assert page.locator("#planted").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    expect(page.locator("#output")).to_contain_text("<b id=planted>")
    assert page.locator("main img").count() == 0
    assert page.locator("#output a[href]").all_inner_texts() == ["[image: chart]"]
    call = page.locator(".turn-tool")
    expect(call.locator("pre").first).to_be_hidden()
    call.locator("summary").click()
    expect(call.locator("pre").last).to_contain_text(markup)
    expect(page.locator("#continue")).to_contain_text(f"rota open {runs[0]}")
    page.locator("#log summary").click()
    expect(page.locator("#log-text")).to_contain_text(markup)
    assert page.locator("#planted").count() == 0


def test_the_overview_counts_by_workspace_and_never_shows_unknown_as_zero(rota, model, page):
    (other := rota.folder / "other").mkdir()
    model.answer("Seen.", usage=(100_000, 10_000))
    rota.add_enabled("priced", prompt="Look.", every="5h")
    rota.add("free", other, prompt="Look.", model="scripted/unpriced")
    rota.add("broken", other, command="false")
    rota.run("free")
    broken = rota.run("broken")

    expect(page.locator("#total b")).to_have_text("3")
    expect(page.locator("#spend")).to_contain_text("$0.45+ 1 run unknown")
    expect(page.locator(".usage tr", has_text="free")).to_contain_text("unknown")
    expect(page.locator(".spend g", has=page.locator(".bar"))).to_contain_text("$0.45 + 1 run unknown, in 3 runs")
    expect(page.get_by_role("img", name="1 run, and 2 coming")).to_be_visible()
    expect(page.locator(".lane a.bad")).to_have_attribute("href", f"/runs/{broken['id']}")

    page.get_by_label("Show the workspace").select_option(label="other")
    expect(page.locator("#total b")).to_have_text("2")
    expect(page.locator("#spend b")).to_have_text("unknown")
    page.get_by_role("link", name="Today").click()
    expect(page.locator("#needs-attention b")).to_have_text("1")
    press(page, "Mark seen")
    expect(page.locator("#needs-attention b")).to_have_text("0")
    expect(page.locator("#total b")).to_have_text("2")


def test_runs_are_filtered_searched_paged_and_exported(rota, page):
    rota.add("many", notify="Water the plants.")
    rota.add("=sum", command="echo '=1+1, \"needle\" é'; exit 1")
    rota.run("=sum")
    rota.api.wait([rota.api.start("many") for _ in range(52)][-1]["id"])
    rows = page.locator(".runs tbody tr")

    page.goto("/runs")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(3)
    page.get_by_label("Status").select_option("Went wrong")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="Clear").click()
    expect(rows).to_have_count(50)
    page.keyboard.press("/")
    page.keyboard.type("needl\n")
    expect(rows).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    (row,) = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert (row["automation"], row["status"], row["output"]) == ("'=sum", "failed", '\'=1+1, "needle" é')
    assert fetched(page, "/runs.csv").count("Water the plants.") == 52

    press(page, "Mark all 1 as seen")
    expect(page.locator("#count-r")).to_be_hidden()
    assert not rota.runs(needs_attention=True)


def test_notices_arrive_and_are_read_by_keyboard(rota, page):
    for name in ("tea", "walk"):
        rota.add(name, notify=f"Time for {name}.")
        last = rota.run(name)
    expect(page.locator("#count-n")).to_have_text("2")
    page.keyboard.type("gn")
    press(page.locator(".notice", has_text="Time for tea."), "Mark read")
    expect(page.locator("#count-n")).to_have_text("1")
    press(page, "Mark all as read")
    expect(page.locator(".unread")).to_have_count(0)

    expect(page.locator("#link")).to_have_text("Live")
    page.keyboard.type("jjk\n")
    expect(page).to_have_url(re.compile(last["id"]))


def test_times_are_in_the_viewers_zone_and_the_theme_is_theirs(rota, visit):
    rota.add("tea", notify="Tea.", daily_at="09:00", timezone="UTC")
    page = visit(Signer(rota.token).link(rota.url), timezone_id="Asia/Kolkata", color_scheme="dark")
    page.goto("/automations/tea")
    expect(page.locator("#schedule time").first).to_contain_text("14:30")

    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
    page.get_by_label("Menu").click()
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_bad_address_or_a_refused_action_says_why(rota, http):
    rota.add("job", command="true", every="1h")
    run = rota.run("job")["id"]
    rota.edit("job", command="false")
    for path, status, words in [
        ("/nowhere", 404, "no such page"),
        ("/runs/ffffffff", 404, "There is no run"),
        ("/runs?status=green", 422, "is not one of"),
        ("/runs.csv?automation=gone", 404, "gone"),
        (f"/runs/{run}?offset=-1", 422, "whole number"),
        ("/static/1/server.py", 404, "no such file"),
        ("/library?path=x&self=y", 200, "web_fetch"),
        ("/?period=never&span=x&workspace=gone", 200, "Nothing is on the rota"),
    ]:
        reply = http.get(path)
        assert (reply.status_code, words in reply.text) == (status, True), path
    refused = http.post("/automations/job/enable", data={"csrf": http.csrf})
    assert (refused.status_code, "has not completed a test run" in refused.text) == (409, True)
    assert http.post("/library/packs", data={"csrf": http.csrf, "do": "uninstall"}).status_code == 404


def test_cards_and_revisions_come_a_page_at_a_time(rota, page):
    for number in range(26):
        rota.add(f"job-{number:02}", notify="0")
    for number in range(1, 7):
        rota.edit("job-25", notify=f"text {number}")

    page.goto("/automations")
    expect(page.get_by_role("article")).to_have_count(24)
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("article").locator("h2")).to_have_text(["job-24", "job-25"])
    page.get_by_label("Find by name").fill("B-1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article")).to_have_count(10)

    page.goto("/automations/job-25/revisions")
    expect(page.locator("#revision-3 .removed")).to_have_text("-notify: text 1")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("main h2")).to_have_text(["Revision 2", "Revision 1"])
