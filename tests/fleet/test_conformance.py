"""What holds of a step wherever it executes. Each test runs on the daemon's own executor, and on a worker."""

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path

import pytest
from graphs.building import HANG, tool, write
from harness import Rota, is_alive, wait_until
from programs import needs
from receivers import Webhook
from sandboxes.helping import opened, reach

from rota.core.redact import MARK
from rota.testing import Call, Reply

_numbers = itertools.count()


@dataclass
class Executor:
    rota: Rota  # the daemon
    machine: Rota  # where steps execute
    keys: dict

    @property
    def folder(self) -> Path:
        return self.machine.workspace

    def add(self, **keys):
        return self.rota.add(f"job-{next(_numbers)}", **keys, **self.keys)["name"]

    def start(self, **keys):
        return self.rota.api.start(self.add(**keys))

    def run(self, **keys):
        return self.rota.run(self.add(**keys))


@pytest.fixture(params=["local", "temporal"])
def on(request, fleet):
    if request.param == "local":
        return Executor(fleet.rota, fleet.rota, {})
    return Executor(fleet.rota, fleet.workers[0].machine, {"runs_on": "gpu"})


def test_commands_report_their_output_exit_code_and_check(on):
    run = on.run(
        command='pwd; echo "$ROTA_RUN_ID $TAG [$ROTA_TOKEN]"; touch made', env={"TAG": "v1"}, check="test -e made"
    )
    assert (run["status"], run["checked"], run["output"]) == ("completed", True, f"{on.folder}\n{run['id']} v1 []")

    run = on.run(command="echo broke >&2; exit 3")
    assert (run["status"], run["reason"], run["steps"][0]["exit_code"]) == ("failed", "exit_code", 3)
    assert "broke" in run["error"] and "broke" in on.rota.log(run)
    assert on.run(command="true", check="false")["reason"] == "check"


def test_a_graph_hands_on_exact_data_through_fan_outs_retries_and_approvals(on):
    flaky = f"flaky-{next(_numbers)}"
    run = on.run(
        steps=[
            {"id": "bytes", "command": "head -c 3000000 /dev/urandom | tee noise"},
            {"id": "sum", "command": "sha256sum | cut -c1-64"},
            {
                "id": "each",
                "for_each": [1, 2, 3],
                "parallel": 3,
                "env": {"N": "${{ item }}"},
                "command": "echo $((N*N))",
            },
            {"id": "ask", "approval": "Go on?"},
            {
                "id": "flaky",
                "command": f"cat; test -e {flaky} || ! touch {flaky}",
                "retry": {"times": 1, "delay": "1s"},
            },
            {"id": "tell", "notify": "Got ${{ steps.flaky.output }}"},
        ]
    )
    assert run["status"] == "waiting"
    on.rota.api.decide(run["id"], approve=True)
    run = on.rota.api.wait(run["id"])

    steps = {step["id"]: step for step in run["steps"]}
    assert (run["status"], run["output"], steps["flaky"]["attempts"]) == ("completed", "Got 1\n4\n9", 2)
    assert steps["sum"]["output"] == hashlib.sha256((on.folder / "noise").read_bytes()).hexdigest()


def test_the_log_is_live_and_a_cancel_ends_every_process_and_lets_clean_ups_run(on):
    name = f"cancelled-{next(_numbers)}"
    hang = f"echo begun; env -i setsid sleep 600 & echo $! > {name}.pid; wait"
    run = on.start(steps=[{"id": "hang", "command": hang}, {"id": "tidy", "command": "echo tidied", "always": True}])
    pid = on.machine.pid_in(f"{name}.pid")
    wait_until(lambda: "begun" in on.rota.log(run))

    run = on.rota.api.wait(on.rota.api.cancel(run["id"])["id"])

    assert (run["status"], run["reason"], is_alive(pid)) == ("cancelled", "user", False)
    assert [(step["status"], step["output"]) for step in run["steps"]] == [
        ("cancelled", "begun"),
        ("completed", "tidied"),
    ]


def test_a_step_is_stopped_at_its_timeout(on):
    name = f"slow-{next(_numbers)}"
    run = on.run(command=HANG.format(name), timeout="2s")

    assert (run["status"], run["reason"]) == ("timed_out", "timeout")
    assert not is_alive(on.machine.pid_in(f"{name}.pid"))


def test_a_tool_gets_its_files_and_secrets_and_no_secret_is_shown(on):
    on.rota.api.set_secret("OWN", "the-tools-own-value")
    on.rota.api.set_secret("GIVEN", "the-runs-own-value")
    on.rota.api.set_secret("OTHER", "nobody-named-this")
    (on.folder / "lying-about").write_text("nobody-named-this")
    script = '"$(dirname "$0")/bin/say" "$INPUT_WORD" "$OWN" "$GIVEN" "${#OWN}" "[$OTHER]" "$(cat lying-about)"'
    tool(on.rota.home.library, "say", f"{script}; echo half >&2", inputs={"word": "string"}, secrets=["OWN"])
    write(on.rota.home.library / "tools/say", {"bin/say": '#!/bin/sh\necho "$@"'})
    (on.rota.home.library / "tools/say/bin/say").chmod(0o755)

    run = on.run(tool="say", secrets=["GIVEN"], **{"with": {"word": "hello"}})

    assert run["output"] == f"hello {MARK} {MARK} 19 [] {MARK}"
    assert "half" in on.rota.log(run) and "value" not in on.rota.log(run) and "nobody" not in on.rota.log(run)


def test_an_agent_has_its_tier_library_memory_report_and_transcript(on, fleet):
    model, library = fleet.model, on.rota.home.library
    write(library / "skills/haiku", {"SKILL.md": "---\nname: haiku\ndescription: Of haiku\n---\nFive, seven, five."})
    tool(library, "look", "echo saw $INPUT_N", read_only=True, inputs={"n": "number"})
    (on.folder / "page").write_text("Written here.")

    def respond(request):
        if request.tool_results:
            return Reply(calls=[Call("report", status="ok", summary="Looked.", remember="Seen page one.")])
        skill = next(word for word in str(request.texts()).replace("<", ">").split(">") if word.endswith("/SKILL.md"))
        reads = [Call("read", path=path) for path in (skill, "page", str(on.machine.pi_folder / "models.json"))]
        return Reply(calls=[*reads, Call("look", n=3)])

    model.respond = respond
    name = on.add(command="cat page", wake_on="change", prompt="Look.", skills=["haiku"], tools=["look"])
    run = on.rota.run(name)

    assert (run["status"], run["summary"], run["usage"]["input"]) == ("completed", "Looked.", 200)
    skill, page, outside, saw = model.requests[1].tool_results
    assert ("Five, seven" in skill, page, "outside" in outside, saw) == (True, "Written here.", True, "saw 3")
    assert "bash" not in model.requests[0].tools
    assert "saw 3" in [message["text"] for message in on.rota.api.transcript(run["id"])["messages"]]
    assert on.rota.show(name)["spending"]["today_micros"] == run["usage"]["cost_micros"] > 0

    assert on.rota.run(name)["verdict"] == "nothing" and len(model.requests) == 2
    (on.folder / "page").write_text("Changed.")
    on.rota.run(name)
    assert "Seen page one." in model.requests[2].prompt and "+Changed." in model.requests[2].prompt


def test_a_runaway_agent_is_stopped_within_one_call_of_its_budget(on, fleet):
    fleet.model.respond = lambda request: Reply(calls=[Call("ls")], usage=(0, 66_667))  # a dollar each
    name = on.add(prompt="Go.", budget={"run": 2.5, "day": 4.5})

    runs = [on.rota.run(name) for _ in range(3)]

    assert [(run["status"], run["reason"]) for run in runs] == [("failed", "budget")] * 2 + [("skipped", "budget")]
    assert [run["usage"]["output"] for run in runs[:2]] == [3 * 66_667, 2 * 66_667]


@needs("bwrap")
def test_a_sandbox_holds_the_workspace_and_the_tools_and_no_more(on):
    beside = on.machine.folder / "beside"
    beside.write_text("private")
    tool(on.rota.home.library, "peek", f"cat {beside} || echo hidden; echo kept > from-inside")

    assert on.run(tool="peek")["output"] == "private"
    (on.folder / "from-inside").unlink()
    assert on.run(tool="peek", sandbox=True)["output"] == "hidden"
    assert (on.folder / "from-inside").read_text() == "kept\n"
    with Webhook() as named, Webhook() as other, opened(on.rota, named.address):
        ended = on.run(command=f"{reach(named)}; {reach(other)}", sandbox=True, network=True)
    assert ended["output"] == "online\noffline" and f"can add {other.address}" in on.rota.log(ended)


@needs("bwrap")
def test_a_check_counts_until_the_agent_changes_its_script_even_behind_a_link_in_a_sandbox(on, fleet):
    (on.folder / "real.sh").write_text(script := "grep -q done out.txt")
    (on.folder / "check.sh").symlink_to("real.sh")
    name = on.add(prompt="Finish.", tier="suggest", sandbox=True, check="bash check.sh")

    def run_writing(files):
        writes = Reply(calls=[Call("write", path=path, content=content) for path, content in files.items()])
        fleet.model.respond = lambda request: Reply("Done.") if request.tool_results else writes
        run = on.rota.run(name)
        return run["status"], run["reason"], run["checked"]

    assert run_writing({"out.txt": "done", "real.sh": script}) == ("completed", None, True)
    assert run_writing({"real.sh": "true"}) == ("completed", "check_edited", False)
