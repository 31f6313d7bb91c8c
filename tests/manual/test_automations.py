"""The pages on writing automations."""

import json
import re
import sys

import httpx
from folders import write
from harness import wait_until
from manual.pages import CHECKOUT, text_of
from manual.reader import reading
from programs import needs
from receivers import Webhook

from rota.testing import Call, Reply


def report(**data):
    return Reply(calls=[Call("report", status="ok", summary="Looked.", data=data)])


def test_automations(rota, model):
    with reading(rota, "automations.md") as reader:
        reader.script("ci-status.sh", "echo lint failed; exit 1")
        reader.follow()
        reader.run_each()

    assert "lint failed" in model.requests[0].prompt


def test_schedules(rota):
    with reading(rota, "schedules.md") as reader:
        reader.follow()
        reader.run_each()

    assert "Europe/Berlin" in rota.cli("show", "weekday-digest").stdout


def test_agents(stopped, model):
    models = json.loads((stopped.pi_folder / "models.json").read_text())
    scripted = models["providers"]["scripted"]
    models["providers"]["anthropic"] = scripted | {"models": [{"id": "claude-sonnet-4-5", "reasoning": True}]}
    write(stopped.pi_folder / "models.json", json.dumps(models))
    server = [str(CHECKOUT / "tests/agents/mcp_server.py"), str(stopped.folder / "starts")]
    servers = {"mcpServers": {"tracker": {"command": sys.executable, "args": server}}}
    write(stopped.pi_folder / "mcp.json", json.dumps(servers))
    write(stopped.pi_folder / "extensions/house-rules.ts", "export default () => {};")

    with reading(stopped.start(), "agents.md") as reader:
        reader.follow()
        runs = reader.run_each()

    assert runs["deep-review"]["model"] == "anthropic/claude-sonnet-4-5"
    assert (stopped.folder / "starts").exists()


@needs("git")
def test_outcomes(rota, model):
    model.queue(report(count=3), Reply("No findings"), Reply(calls=[Call("write", path="a.md", content="Mended.\n")]))

    with reading(rota, "outcomes.md") as reader:
        reader.start_repository()
        reader.follow()
        runs = reader.run_each()

    assert runs["count-todos"]["data"] == {"count": 3}
    assert "+Mended." in rota.cli("diff", runs["fix-typos"]["id"]).stdout


def test_budgets(rota, model):
    model.queue(Reply(calls=[Call("ls", path=".")], usage=(200_000, 0)))  # $0.60

    with reading(rota, "budgets.md") as reader:
        reader.follow()

    assert rota.run("hourly-scan")["reason"] == "budget"


def test_notices(rota):
    rota.add("review", command="echo Two bugs.")

    with Webhook() as chat, Webhook() as monitor, reading(rota, "notices.md") as reader:
        reader.answers["rota destination add"] = chat.url
        reader.swaps["https://monitor.example.org"] = f"http://{monitor.address}"
        reader.script("backup.sh", "true")
        reader.follow()
        reader.run_each()
        rota.run("review")
        assert "Two bugs." in chat.wait_for(2)[1]["message"]
        monitor.wait_for(1)
        served = httpx.get(f"{rota.url}/metrics", headers={"Authorization": f"Bearer {rota.token}"}).text
        rota.stop()

    assert set(re.findall(r"`(rota_\w+)`", text_of("notices.md"))) == set(re.findall(r"# TYPE (\w+)", served))


@needs("git")
@needs("curl")
def test_events(rota):
    write(rota.workspace / "inbox/sample.txt", "three small words")

    with reading(rota, "events.md") as reader:
        reader.start_repository()
        reader.shell("git clone --bare . ../origin; git remote add origin ../origin; git push -u origin HEAD")
        reader.script("deploy.sh", 'echo "$1" | tee -a deployed; [ "$1" != bad ]')
        reader.answers["rota secret set"] = "shared with GitHub"
        assert "Already up to date" in reader.follow()

    wait_until(lambda: (rota.workspace / "deployed").read_text() == "v1.1.0\nv1.2.0\n")
    assert rota.runs("count-words")[0]["output"] == "3"
    rota.cli("run", "deploy", "--input", "tag=bad", code=1)
    assert rota.fired("tell-of-deploy", 1)[0]["output"].startswith("The deploy went wrong: ")


@needs("git")
@needs("make")
def test_workflows(rota, model):
    write(rota.workspace / "README.md", "A line.\n" * 201)
    write(rota.workspace / "Makefile", "test:\n\t[ -e tried ] || ! touch tried\nclean:\n\trm tried\n")
    model.respond = lambda request: report(flake=True) if "a flake?" in request.prompt else Reply("Notes.")

    with reading(rota, "workflows.md") as reader:
        reader.script("build.sh", "true")
        reader.start_repository(commits=6)
        reader.follow()
        runs = reader.run_each("publish-notes")
    rota.cli("approve", rota.run("publish-notes")["id"])

    assert [step["id"] for step in runs["triage"]["steps"] if step["status"] == "skipped"] == ["tell"]
    assert "lint[0]" in [step["id"] for step in runs["lint-scripts"]["steps"]]
    assert (runs["changes"]["output"], runs["long-readme"]["output"]) == ("Notes.", "The README has 201 lines.")
    assert [(rota.workspace / name).read_text().strip() for name in ("digest.md", "NEWS.md")] == ["Notes."] * 2


def test_projects(rota):
    with reading(rota, "projects.md") as reader:
        reader.script("ci-status.sh", "true")
        reader.follow()

    assert rota.show("ci-watch")["enabled"]
    assert "wake_on" in json.loads((rota.workspace / ".rota/schema.json").read_text())["properties"]
