"""The pages on running Rota, and on reaching it from other programs."""

import contextlib
import json
import re
import sys

import anyio
import httpx
import pytest
from fleets import free_port
from folders import write
from harness import ROTA, Rota, wait_until
from imports.conftest import PiSchedule, PiWeb
from manual.pages import text_of
from manual.reader import reading, serving
from manual.sentences import as_written
from mcp import Client, StdioServerParameters
from pi_package.person import Pi
from programs import needs

from rota.runners.runtime import Runtime
from rota.settings import Settings


@pytest.mark.skipif(sys.platform != "linux", reason="needs systemd's layout")
def test_operating(rota):
    rota.add("before", command="true")

    with reading(rota, "operating.md") as reader:
        for program in ("systemctl", "loginctl"):
            reader.stand_in(program, 'echo "$@" >> ~/asked')
        reader.shell(f"PATH={rota.folder}/bin:$PATH; {reader.take('rota service install')}")
        reader.follow(until="rota backup")
        assert "--user start rota.service" in (rota.user_home / "asked").read_text()
        rota.restart()  # as systemd would
        reader.step()
        rota.add("after", command="true")
        reader.follow(until="rota up")
        rota.stop()
        completion = reader.take("rota completion")
        assert [automation["name"] for automation in rota.json("list")] == ["before"]
        assert "_rota_completion" in reader.shell(f"{completion}; complete -p rota")


def test_security(rota):
    with reading(rota, "security.md") as reader:
        reader.stand_in("gh", 'echo "$* with $GITHUB_TOKEN, of ${#GITHUB_TOKEN} characters"')
        reader.answers["rota secret set"] = "not a real one"
        reader.follow()
        assert reader.run_each()["open-pulls"]["output"] == "pr list with [redacted], of 14 characters"


@needs("curl")
def test_dashboard(rota):
    run = rota.run(rota.add("hello", command="true")["name"])

    with reading(rota, "dashboard.md") as reader:
        reader.swaps["7683"] = port = free_port()
        line = reader.take("rota web")
        assert line.split()[:3] == [*as_written("rota web"), "--port"]
        with serving(rota, line) as greeting:
            assert greeting == f"The dashboard is up at http://127.0.0.1:{port}\n"

    assert run["id"] in reader.said


@needs("curl")
def test_api(rota):
    with reading(rota, "api.md") as reader:
        assert json.loads(reader.follow(until="import Client")) == {"items": [], "next": None}
        assert "Filesystem" in reader.follow()  # the last example holds its own assertions

    paths = httpx.get(f"{rota.url}/api/v1/openapi.json", headers={"Authorization": f"Bearer {rota.token}"}).json()
    routes = re.findall(r"`(GET|POST|PATCH) (\S+)`", text_of("api.md"))
    assert routes and rota.show("disk")["enabled"]
    assert [path for method, path in routes if method.lower() not in paths["paths"].get(f"/api/v1/{path}", {})] == []


def test_pi(rota, model):
    runtime = Runtime(Settings())

    async def tools_of(args):
        async with Client(StdioServerParameters(command=ROTA, args=args, env=rota.env)) as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    with reading(rota, "pi.md") as reader:
        reader.script("ci-status.sh", "echo green")
        reader.swaps["/path/to/project"] = rota.workspace
        request = reader.take("Every five minutes")
        with contextlib.closing(Pi(rota, model, [str(runtime.node), str(runtime.pi)])) as pi:
            poll = {"kind": "shell", "command": "./ci-status.sh", "wakeOn": "failure", "prompt": "Find out why."}
            model.call("schedule", action="create", name="ci-watch", every="5m", **poll)
            pi.type(request)
            pi.reply(confirmed=True)
            assert not pi.finish()[1]
            for line in reader.take("/schedule").splitlines():
                shown = len(pi.entries() + pi.toasts())
                pi.type(line)
                wait_until(lambda shown=shown: len(pi.entries() + pi.toasts()) > shown)
            assert not pi.toasts("error")
        server = json.loads(reader.take("mcpServers"))["mcpServers"]["rota"]

    assert (server["command"], anyio.run(tools_of, server["args"])) == ("rota", ["schedule"])
    assert anyio.run(tools_of, as_written("rota mcp")[1:]) == ["schedule"]
    assert len(rota.runs("ci-watch")) == 2 and not rota.show("ci-watch")["enabled"]


def test_moving_in(rota):
    old, web = PiSchedule(rota), PiWeb(rota)
    old.write(old.job("global"))
    old.write(old.job("of-the-shop"), project=rota.user_home / "code/shop")
    web.job("of-the-web")

    with contextlib.closing(web.db), reading(rota, "moving-in.md") as reader:
        reader.step()
        assert rota.api.all_automations() == []
        reader.follow()

    assert {each["name"] for each in rota.api.all_automations()} == {"global", "of-the-shop", "of-the-web"}


def test_machines(rota, model, cache_dir, forker, tmp_path_factory):
    box = Rota(tmp_path_factory.mktemp("box").resolve(), model, cache_dir, forker).start()
    try:
        write(rota.workspace / "box.token", box.cli("token").stdout)
        with reading(rota, "machines.md") as reader:
            reader.swaps |= {"https://box.example.org": box.url, "/srv/app": box.workspace}
            assert re.search(r"disk +completed", reader.follow())
        assert box.show("disk")["enabled"] and rota.api.all_automations() == []
    finally:
        box.stop()
