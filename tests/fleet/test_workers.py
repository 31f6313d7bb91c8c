"""What is special to workers: who may take what, what Temporal sees, and what people are told."""

import asyncio
import contextlib
import json
import re
import shutil
from pathlib import Path

import httpx
import pytest
from fleets import free_port
from graphs.building import HANG, front, tool, write
from harness import wait_until
from manual.reader import reading, serving
from manual.sentences import as_written
from people import add_user
from programs import needs
from temporalio.api.workflowservice.v1 import PollActivityTaskQueueRequest
from temporalio.client import Client

from rota.client.fleet import workers
from rota.core import limits
from rota.core.errors import Forbidden, Invalid
from rota.core.result import Exact, Result
from rota.core.states import Status
from rota.fleet.messages import Kept
from rota.fleet.temporal import queue_name
from rota.testing import Call, Reply


def test_a_result_crosses_the_line_exactly():
    data = {"half": "\ud83d", "huge": 10**30, "nested": [None, 1.5, {"a": "b"}]}
    result = Result(Status.COMPLETED, output="é\0", exact=Exact(bytes(range(256)), data))

    assert Kept.decode(Kept(result=result).encode()).result == result


def test_without_an_address_runs_on_is_refused_and_so_is_a_worker(rota):
    with pytest.raises(Invalid, match=r"runs_on: .*temporal_address"):
        rota.add("far", command="true", runs_on="gpu")
    assert "temporal_address" in rota.cli("workers", code=1).stderr
    assert "temporal_address" in rota.cli("worker", "--label", "gpu", "--workspace", ".", code=1).stderr
    assert "fleet" not in rota.api.health()["capabilities"]


def test_without_the_extra_the_daemon_and_a_worker_say_what_to_install(stopped):
    (site := stopped.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text("import sys; sys.modules['temporalio'] = None")
    stopped.env["PYTHONPATH"] = str(site)
    rota = stopped.start(temporal_address=f"127.0.0.1:{free_port()}")

    with pytest.raises(Invalid, match="`fleet` extra"):
        rota.add("far", command="true", runs_on="gpu")
    for command in (["workers"], ["worker", "--label", "gpu", "--workspace", "."]):
        assert "`fleet` extra" in rota.cli(*command, code=1).stderr


def test_with_an_address_that_temporal_cannot_read_a_step_waits_and_says_why(stopped):
    rota = stopped.start(temporal_address="127.0.0.1:99999")
    rota.add("far", command="true", runs_on="gpu")

    run = rota.api.start("far")

    assert "invalid port" in rota.cli("workers", code=1).stderr
    wait_until(lambda: "invalid port" in rota.log(run))
    assert rota.api.cancel(run["id"], wait=60)["status"] == "cancelled"


def test_plain_http_to_what_is_not_known_as_loopback_needs_a_yes(fleet):
    machine = fleet.workers[0].machine
    env = {"ROTA_URL": fleet.rota.url.replace("127.0.0.1", "127.1")}  # our own daemon, in a spelling of the resolver's
    start = ("worker", "--label", "plain", "--workspace", ".")

    assert "--allow-http" in machine.cli(*start, env=env, code=1).stderr
    assert "Host is not served" in machine.cli(*start, "--allow-http", env=env, code=1).stderr  # the daemon's answer


def test_what_cannot_work_on_a_worker_is_refused_at_save_and_at_the_command_line(fleet):
    for keys, words in [
        ({"command": "true", "worktree": True}, "another worker"),
        ({"notify": "Hello"}, "nothing for a worker"),
        ({"steps": [{"id": "plan", "prompt": "Plan.", "tools": ["schedule"]}]}, "schedule tool"),
        ({"command": "true", "runs_on": "a/b"}, "like gpu"),
    ]:
        with pytest.raises(Invalid, match=words):
            fleet.rota.add("refused", **{"runs_on": "gpu", **keys})
    assert fleet.rota.add("own-model", prompt="Go.", model="only/on-the-worker", runs_on="gpu")
    assert fleet.rota.run("own-model")["reason"] == "model_unavailable"

    machine, start = fleet.workers[0].machine, ("worker", "--label", "gpu", "--workspace")
    fleet.workers[0].wait_until_ready()
    assert "folder that exists" in machine.cli(*start, "app=missing", code=2).stderr
    assert "is running here" in machine.cli(*start, ".", "--name", "anvil", code=1).stderr
    assert "--scope worker" in machine.cli(*start, ".", env={"ROTA_TOKEN": ""}, code=1).stderr
    assert "token" in machine.cli(*start, ".", env={"ROTA_TOKEN": "x" * 30}, code=1).stderr


def test_temporal_holds_ids_and_nothing_else(fleet):
    rota, marks = fleet.rota, ["secret-marker", "prompt-marker", "answer-marker", "command-marker", "error-marker"]
    rota.api.set_secret("KEY", marks[0])
    fleet.model.answer(marks[2])
    steps = [
        {"id": "ask", "prompt": marks[1]},
        {"id": "fail", "command": f"cat; echo $KEY {marks[3]}; sleep 1; echo {marks[4]} >&2; false"},
    ]
    rota.add("private", steps=steps, secrets=["KEY"], runs_on="gpu")
    run = rota.run("private")
    assert marks[4] in run["error"] and marks[2] in rota.log(run)

    async def history():
        client = await Client.connect(fleet.temporal.address)
        handles = [client.get_activity_handle(each.activity_id) async for each in client.list_activities("")]
        handles = [handle for handle in handles if handle.id.startswith(run["id"])]
        assert [await handle.result() for handle in handles] == [None] * len(handles)
        found = [await handle.describe(include_input=True, include_heartbeat_details=True) for handle in handles]
        return len(found) == 2 and found

    for activity in wait_until(lambda: asyncio.run(history())):
        assert [payload.data.decode() for payload in activity.raw_input.payloads] == [f'"{activity.activity_id}"']
        assert not activity.raw_info.heartbeat_details.payloads and activity.retry_policy.maximum_attempts == 1
    stored = b"".join(file.read_bytes() for file in fleet.temporal.folder.glob("temporal.db*"))
    assert run["id"].encode() in stored
    assert [mark for mark in marks if mark.encode() in stored] == []


def test_a_workers_token_reaches_only_the_steps_that_it_took(fleet):
    rota, [anvil] = fleet.rota, fleet.workers
    rota.add("held", command=f"echo begun; {HANG.format('held')}", runs_on="gpu")
    run = rota.api.start("held")
    wait_until(lambda: "begun" in rota.log(run))
    [id] = (folder.name for folder in anvil.machine.home.root.glob(f"workers/*/*/steps/{run['id']}*"))
    offer = {"worker": "second", "version": rota.api.health()["version"], "workspaces": ["project"]}

    headers = {"Authorization": f"Bearer {anvil.token}", "Rota-Holder": "another-holder-altogether"}
    with httpx.Client(base_url=f"{rota.url}/api/v1/", headers=headers, trust_env=False) as http:
        assert [http.get(path).status_code for path in ("work", "runs", "secrets", "workers")] == [200, 403, 403, 403]
        assert http.post(f"work/{id}", json=offer).status_code == 404
        assert http.post(f"work/{run['id']}", json=offer).status_code == 404
        assert http.post(f"work/{id}/reports", json={}).status_code == 404
        assert http.get(f"work/{id}/items/native").status_code == 404
        assert http.post(f"work/{id}", json={"worker": "a\nb"}).status_code == 422

    run = rota.api.cancel(run["id"], wait=60)
    assert (run["status"], run["steps"][0]["worker"]) == ("cancelled", "anvil")


def test_a_report_is_held_to_the_bounds_of_a_local_step(fleet):
    rota = fleet.rota
    rota.add("odd", command="true", runs_on="odd")
    run, queue = rota.api.start("odd"), queue_name(rota.api.transport.request("GET", "work")["fleet"], "odd", "command")

    async def take():
        client = await Client.connect(fleet.temporal.address)
        request = PollActivityTaskQueueRequest(namespace="default", task_queue={"name": queue}, identity="odd")
        return (await client.workflow_service.poll_activity_task_queue(request)).activity_id

    path = f"{rota.url}/api/v1/work/{asyncio.run(take())}"
    headers = {"Authorization": f"Bearer {fleet.workers[0].token}", "Rota-Holder": "the-holder-of-this-step"}
    with httpx.Client(headers={**headers, "Content-Type": "application/json"}, trust_env=False) as http:

        def report(**result):
            body = {"number": 0, "log": [], "session_from": 0, "session": "", "spent": {}, "result": result}
            return http.post(f"{path}/reports", content=json.dumps(body)).status_code

        offer = {"worker": "odd", "version": rota.api.health()["version"], "workspaces": ["project"]}
        assert http.post(path, json=offer).status_code == 200
        assert report(status="running") == report(status="failed", exit_code=10**30) == 422
        assert report(status="completed", usage={"cost_micros": -1}) == 422
        assert report(status="completed", output="\ud83d" + "x" * 10**6, data=10**30, branch="main") == 200

    run = rota.api.wait(run["id"])
    assert (run["status"], run["branch"]) == ("completed", None) and len(run["output"]) <= limits.OUTPUT_CHARS


def test_a_worker_serves_only_the_workspaces_that_it_names_and_two_people_may_share_a_name(fleet):
    rota, alice = fleet.rota, add_user(fleet.rota, "alice", "admin")
    for folder in ("alices/project", "one/twin", "two/twin", "spare"):
        (rota.folder / folder).mkdir(parents=True)
    alice.add("hers", workspace=rota.folder / "alices/project", command="pwd", runs_on="gpu")
    refused = alice.run("hers")
    assert (refused["status"], refused["reason"]) == ("failed", "workspace_unavailable")
    assert "--workspace alice/project=FOLDER" in refused["error"]

    twins = [
        rota.add(name, workspace=rota.folder / name / "twin", command="pwd", runs_on="both") for name in ("one", "two")
    ]
    spare = rota.folder / "spare"
    fleet.worker("mapper", "both").start(f"alice/project={spare}", f"twin={spare}", f"{twins[0]['workspace']}={spare}")
    alice.edit("hers", runs_on="both")
    assert alice.run("hers")["output"] == rota.run("one")["output"] == str(spare)
    assert "Several workspaces are named twin" in rota.run("two")["error"]

    bob = add_user(rota, "bob")
    with pytest.raises(Forbidden):
        workers(bob.api)
    with pytest.raises(Invalid, match="allow_paths"):
        bob.add("wide", prompt="Read.", allow_paths=["~/notes"], runs_on="gpu")


def test_items_are_fetched_once_by_digest_and_checked_at_each_use(fleet):
    rota, [anvil] = fleet.rota, fleet.workers
    tool(rota.home.library, "where", 'echo "$0"')
    rota.add("where", tool="where", runs_on="gpu")
    copy = Path(rota.run("where")["output"])
    made = copy.stat().st_mtime_ns
    assert copy.is_relative_to(anvil.machine.home.root)
    assert (rota.run("where")["output"], copy.stat().st_mtime_ns) == (str(copy), made)

    copy.write_text("echo damaged")
    assert rota.run("where")["output"] == str(copy)

    tool(rota.home.library, "where", "echo second")
    rota.add(
        "changing",
        steps=[{"id": "wait", "command": "until test -e go; do sleep 0.05; done"}, {"id": "use", "tool": "where"}],
        runs_on="gpu",
    )
    run = rota.api.start("changing")
    wait_until(lambda: "On the worker" in rota.log(run))
    tool(rota.home.library, "where", "echo third")
    (anvil.folder / "go").touch()
    assert "do not match its digest" in rota.api.wait(run["id"])["error"]
    assert rota.run("where")["output"] == "third"


def test_steps_on_workers_take_no_slot_of_the_daemons(fleet):
    rota, [anvil] = fleet.rota, fleet.workers
    rota.add("hog", command=HANG.format("hog"))
    hog = rota.api.start("hog")
    rota.pid_in("hog.pid")
    meet = "touch here-$ROTA_AUTOMATION; until test $(ls here-* | wc -l) = 3; do sleep 0.05; done"
    runs = [rota.api.start(rota.add(f"meet-{n}", command=meet, runs_on="gpu")["name"]) for n in range(3)]

    assert [rota.api.wait(run["id"])["status"] for run in runs] == ["completed"] * 3
    assert len(list(anvil.folder.glob("here-*"))) == 3
    rota.api.cancel(hog["id"], wait=60)


def test_the_manual_leads_to_a_run_on_a_worker(fleet):
    rota, machine = fleet.machine(), fleet.machine()
    (machine.workspace / "train.sh").write_text("#!/bin/sh\necho trained")
    (machine.workspace / "train.sh").chmod(0o755)
    assert fleet.temporal.process.args[1:3] == as_written("temporal server start-dev")[1:]

    with contextlib.ExitStack() as stack, reading(rota, "fleet.md") as reader:
        stack.callback(rota.stop)
        reader.swaps = {"127.0.0.1:7233": fleet.temporal.address, "/srv/project": machine.workspace}
        token = re.search(r"\S{30,}", reader.follow(until="rota worker "))[0]
        machine.home.create()
        shutil.copy(rota.home.config, machine.home.config)
        machine.env |= {"ROTA_URL": rota.url, "ROTA_TOKEN": token}
        stack.enter_context(serving(machine, reader.take("rota worker ")))
        reader.follow(until="rota workers")
        assert reader.run_each()["train"]["output"] == "trained"
        wait_until(lambda: rota.json("workers")["items"])
        assert re.search(r" gpu +ready ", reader.follow())


def test_a_step_says_that_it_waits_for_a_worker_and_runs_once_there_is_one(fleet):
    rota = fleet.rota
    rota.add("train", command="./train.sh", runs_on="new")
    assert "No worker has the label new" in rota.cli("why", "train").stdout

    unwanted, run = rota.api.start("train"), rota.api.start("train")
    wait_until(lambda: "No worker has the label new" in rota.log(unwanted))
    assert f"Run {unwanted['id']} is running. Step command waits for a worker." in rota.cli("why", "train").stdout
    assert "1 step waits for a worker. No worker has the label new" in rota.cli("workers").stdout
    assert "No worker has the label new" in rota.cli("status").stdout
    unwanted = rota.api.cancel(unwanted["id"], wait=60)
    assert (unwanted["status"], unwanted["steps"][0]["started_at"]) == ("cancelled", None)

    worker = fleet.worker("newcomer", "new")
    (worker.folder / "train.sh").write_text("#!/bin/sh\necho trained | tee -a times")
    (worker.folder / "train.sh").chmod(0o755)
    worker.start()

    assert rota.cli("logs", "-f", run["id"]).stdout.endswith("· On the worker newcomer.\ntrained\n")
    assert re.search(r"Worker +newcomer", rota.cli("result", run["id"]).stdout)
    assert (worker.folder / "times").read_text() == "trained\n"
    worker.wait_until_ready()
    assert re.search(r"newcomer +new +ready +0", rota.cli("workers").stdout)


@needs("bwrap")
def test_a_members_agent_and_tool_are_sandboxed_on_a_worker_whoever_calls_them(fleet):
    rota, model, carol = fleet.rota, fleet.model, add_user(fleet.rota, "carol")
    worker = fleet.worker("lodging", "lodging")
    (hers := worker.machine.folder / "carols").mkdir()
    (beside := worker.machine.folder / "beside").write_text("the worker's own")
    worker.start(f"carol/home={hers}")
    look = f"pwd; cat {beside} 2>/dev/null || echo hidden"
    tool(rota.home.user_library("carol"), "look", look)
    model.queue(Reply(calls=[Call("bash", command=look), Call("look")]))

    carol.add("hers", prompt="Look.", tier="mutate", tools=["look"], runs_on="lodging")
    rota.add("borrowed", tool="carol/look", runs_on="lodging")

    assert carol.run("hers")["status"] == "completed"
    assert [text.split() for text in model.requests[1].tool_results] == [[str(hers), "hidden"]] * 2
    assert rota.run("borrowed")["output"].split() == [str(worker.folder), "hidden"]

    task = front("Look.", tools=["look"], skills=["tips"], tier="mutate")
    write(rota.home.user_library("carol"), {"tasks/tour/TASK.md": task, "skills/tips/SKILL.md": front()})
    model.call("look")
    rota.add("tour", uses="carol/tour", tier="mutate", runs_on="lodging")
    assert rota.run("tour")["status"] == "completed"
    assert model.requests[-1].tool_results[0].split() == [str(worker.folder), "hidden"]
    assert "tips/SKILL.md" in str(model.requests[-1].texts())


def test_a_step_that_no_worker_takes_for_a_day_fails(fleet, stopped):
    rota = stopped.start(at="2030-03-05T12:00:00Z", temporal_address=fleet.temporal.address)
    rota.add("forlorn", command="true", runs_on="nobody")
    run = rota.api.start("forlorn")
    wait_until(lambda: "No worker has the label" in rota.log(run))

    run = rota.restart(at="2030-03-06T12:05:00Z").api.wait(run["id"])

    assert (run["status"], run["reason"]) == ("failed", "no_worker") and "within 1 day" in run["error"]
