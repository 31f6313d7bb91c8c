import contextlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from harness import ROTA, wait_until
from playwright.sync_api import expect

from rota.testing import Call

KEEP_STREAMS = """
window.streams = [];
window.EventSource = class extends EventSource { constructor(url) { super(url); streams.push(this); } };
"""
SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def web(rota):
    """Starts `rota web`, and gives the process and what it printed."""
    started = []

    def start(port=0, **env):
        argv = [ROTA, "web", "--port", str(port), "--json"]
        started.append(subprocess.Popen(argv, env=rota.env | env, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        return started[-1], json.loads(started[-1].stdout.readline())

    yield start
    for process in started:
        process.terminate()
        assert process.communicate(timeout=30)[1] == b""
        assert process.returncode == 0


def port_of(url):
    return url.rpartition(":")[2]


def test_a_run_is_watched_as_it_works_and_can_be_cancelled(rota, model, page):
    model.call("bash", command="echo halfway; until [ -e go ]; do sleep 0.05; done")
    model.answer("First words.\n", calls=[Call("bash", command="sleep 600")])
    rota.add("job", prompt="Work.", tier="mutate")
    page.goto("/automations/job")
    page.get_by_role("button", name="Run now").dblclick()

    expect(page.locator("#log-text .progress")).to_have_text("halfway")
    expect(page.locator("#status")).to_have_text("running")
    (rota.workspace / "go").touch()
    expect(page.locator("#log-text")).to_contain_text("First words.")
    expect(page.locator(".turn-tool").first).to_contain_text("halfway")
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#status")).to_have_text("cancelled")
    assert [(run["status"], run["reason"]) for run in rota.runs()] == [("cancelled", "user")]


def test_an_update_keeps_what_was_typed_and_what_has_the_focus(rota, page):
    rota.add("job", command="true")
    first = rota.run("job")
    page.goto("/runs")
    page.get_by_label("Search answers").fill("half a wor")
    page.locator("[data-item]").focus()
    rota.run("job")

    expect(page.locator(".runs tbody tr")).to_have_count(2)
    expect(page.locator(f"#run-{first['id']} [data-item]")).to_be_focused()
    expect(page.get_by_label("Search answers")).to_have_value("half a wor")


def test_a_hidden_tab_holds_no_connection_and_catches_up_when_shown(rota, page):
    rota.add("job", command="true")
    page.add_init_script(KEEP_STREAMS)
    page.goto("/runs")
    expect(page.locator("#link")).to_have_text("Live")
    page.evaluate(SET_HIDDEN, True)
    assert page.evaluate("streams.map(stream => stream.readyState === EventSource.CLOSED)") == [True]
    rota.run("job")
    expect(page.get_by_text("Nothing has run yet")).to_be_visible()
    assert page.evaluate("streams.length") == 1

    page.evaluate(SET_HIDDEN, False)
    expect(page.locator(".runs tbody tr")).to_have_count(1)


def test_a_late_reply_for_another_workspace_is_dropped(rota, page):
    (other := rota.folder / "other").mkdir()
    here = rota.add("here", notify="Here.")
    rota.add("there", other, notify="There.")
    held = []
    page.goto(f"/automations?workspace={here['workspace']}")
    page.context.route(f"**/automations?workspace={here['workspace']}", lambda route: held.append(route))
    rota.run("here")
    wait_until(lambda: page.title() and held)

    page.get_by_label("Show the workspace").select_option(label="other")
    expect(page.get_by_role("article", name="there")).to_be_visible()
    held[0].continue_()
    rota.run("there")
    expect(page.get_by_role("article")).to_contain_text(["completed"])
    expect(page.get_by_role("article").locator("h2")).to_have_text(["there"])


def test_a_stopped_daemon_is_shown_as_unreachable_until_it_is_back(rota, page):
    rota.add("job", command="true")
    page.goto("/runs")
    expect(page.locator("#link")).to_have_text("Live")
    rota.stop()
    expect(page.locator("#stale")).to_contain_text("The daemon is unreachable")
    assert rota.errors() == ""

    rota.start(port=port_of(rota.url)).run("job")
    expect(page.locator(".runs tbody tr")).to_have_count(1)
    expect(page.locator("#stale")).to_be_hidden()

    rota.stop()
    rota.home.token.unlink()  # as good as another machine at the same address
    rota.start().run("job")
    expect(page.locator("#link")).to_have_text("Signed out")
    expect(page.locator(".runs tbody tr")).to_have_count(1)


def test_rota_web_restarts_without_touching_a_run_and_outlives_the_daemon(rota, web, visit):
    rota.add("job", command="echo before; until [ -e go ]; do sleep 0.05; done; echo after")
    run = rota.api.start("job")
    process, said = web()
    page = visit(said["sign_in_url"])
    page.goto(f"/runs/{run['id']}")
    expect(page.locator("#log-text")).to_have_text("before")

    process.terminate()
    process.wait(30)
    expect(page.locator("#link")).to_have_text("Unreachable")
    web(port_of(said["url"]))
    (rota.workspace / "go").touch()
    expect(page.locator("#status")).to_have_text("completed")
    expect(page.locator("#log-text")).to_have_text("before after")

    rota.stop()
    expect(page.locator("#link")).to_have_text("Unreachable")
    assert page.goto("/automations").status == 503
    expect(page.get_by_role("heading", name="The daemon is unreachable")).to_be_visible()
    rota.start()
    expect(page.get_by_role("article", name="job")).to_be_visible()


def test_rota_web_shows_a_daemon_at_a_url(rota, web, visit):
    rota.add("far", notify="Far.")
    remote = {"ROTA_HOME": str(rota.folder / "unused"), "ROTA_URL": rota.url}
    assert "ROTA_TOKEN" in rota.cli("web", env=remote, code=1).stderr

    page = visit(web(**remote, ROTA_TOKEN=rota.token)[1]["sign_in_url"])
    page.goto("/automations")
    expect(page.get_by_role("article", name="far")).to_be_visible()


def test_open_streams_neither_starve_pages_nor_hold_up_a_stop(rota, http):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(http.stream("GET", "/events")).iter_lines() for _ in range(60)]
        assert {next(stream) for stream in streams} == {"data: null"}
        assert http.get("/").status_code == 200
        rota.stop()
        for stream in streams:
            list(stream)  # raises if the stream was cut instead of ended
    assert rota.errors() == ""


def test_the_daemon_loads_the_pages_only_when_one_is_asked_for(rota, request):
    rota.forker = None
    rota.restart()

    def loaded():
        return any("nh3" in file.path for file in psutil.Process(rota.process.pid).memory_maps())

    rota.api.health()
    assert not loaded()
    request.getfixturevalue("http")
    assert loaded()


def test_a_daemon_that_is_stopped_while_the_editor_asks_for_models_stops_cleanly(rota, http):
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(http.post, "/editor/models", data={"csrf": http.csrf})
        wait_until(rota.pi_processes)
        rota.stop()
        assert asked.result().status_code == 200
    assert rota.errors() == ""
