import pytest
from harness import wait_until

from rota.core.checks import scripts_of
from rota.core.consent import what_would_run
from rota.core.definition import Definition
from rota.testing import Call, Reply

SCHEMA = {"type": "object", "required": ["open"], "properties": {"open": {"type": "integer"}}}


def test_a_report_ends_the_run_without_another_model_call(rota, model):
    rota.add("review", prompt="Review.")
    model.call("report", status="ok", summary="Two bugs.", text="# Bugs\n1 and 2", data={"bugs": 2})

    run = rota.run("review")

    assert (run["status"], run["verdict"], run["summary"]) == ("completed", "ok", "Two bugs.")
    assert (run["output"], run["data"]) == ("# Bugs\n1 and 2", {"bugs": 2})
    assert len(model.requests) == 1
    assert "report" in model.requests[0].tools


def test_a_report_counts_only_once_the_agent_has_seen_what_its_other_calls_did(rota, model):
    rota.add("release", prompt="Release.", tier="mutate")
    model.queue(Reply(calls=[Call("bash", command="exit 3"), Call("report", status="ok", summary="Released.")]))
    model.queue(Reply(calls=[Call("report", status="blocked", summary="It failed.")] * 2))

    run = rota.run("release")

    assert (run["status"], run["output"], run["usage"]["partial"]) == ("failed", "It failed.", False)
    failure, refusal = model.requests[-1].tool_results
    assert ("code 3" in failure, "by itself" in refusal, len(model.requests)) == (True, True, 2)


def test_a_turn_that_is_sent_again_with_its_report_repeats_no_deed_and_does_not_go_on_for_ever(rota, model):
    rota.add("post", prompt="Post.", tier="mutate")
    post, done = Call("bash", command="echo x >> posts"), Call("report", status="ok", summary="Posted.")
    model.queue(*[Reply(calls=[post, done])] * 5)

    run = rota.run("post")

    assert (run["reason"], len(model.requests), (rota.workspace / "posts").read_text()) == ("no_answer", 5, "x\n")

    blocked = Call("report", status="blocked", summary="The second post failed.")
    model.queue(*(Reply(calls=calls) for calls in ([post, done], [post], [done, blocked], [blocked])))
    assert (rota.run("post")["reason"], (rota.workspace / "posts").read_text()) == ("blocked", "x\n" * 3)


def test_each_verdict_has_its_own_outcome(rota, model):
    rota.add("review", prompt="Review.")

    def outcome():
        run = rota.run("review")
        return run["status"], run["reason"], run["verdict"], run["needs_attention"]

    model.call("report", status="blocked", summary="The repository is empty.")
    assert outcome() == ("failed", "blocked", "blocked", True)
    assert "The repository is empty." in rota.runs()[0]["error"]
    assert not rota.show("review")["tested"]
    model.call("report", status="attention", summary="Look at this.")
    assert outcome() == ("completed", None, "attention", True)
    model.call("report", status="nothing", summary="All quiet.")
    assert outcome() == ("completed", None, "nothing", False)
    model.answer("**No findings.**")
    assert outcome() == ("completed", None, "nothing", False)
    model.answer("No findings in src, but the tests leak a file.")
    assert outcome() == ("completed", None, "ok", False)


def test_data_that_does_not_fit_the_schema_is_sent_back_to_the_agent(rota, model):
    rota.add("count", prompt="Count.", output_schema=SCHEMA)
    model.call("report", status="ok", summary="Counted.", data={"open": "many"})
    model.call("report", status="ok", summary="Counted.")
    model.call("report", status="ok", summary="Counted.", data={"open": 3})

    run = rota.run("count")

    assert (run["status"], run["data"]) == ("completed", {"open": 3})
    assert '"required": ["open"]' in model.requests[0].prompt
    wrong, missing = model.requests[2].tool_results
    assert "data.open: 'many' is not of type 'integer'" in wrong
    assert "data: is required" in missing


def test_an_answer_without_the_data_that_a_schema_asks_for_fails(rota, model):
    rota.add("count", prompt="Count.", output_schema=SCHEMA)
    model.answer("About three.")

    assert rota.run("count")["reason"] == "no_data"


def test_a_schema_is_checked_when_it_is_saved(rota):
    refused = rota.cli("add", "count", "--prompt", "Count.", "--output-schema", '{"type": "thing"}', code=1)

    assert "output_schema: is not a JSON Schema" in refused.stderr


def test_a_failing_check_fails_the_run_with_its_output(rota, model):
    rota.add("fix", prompt="Fix it.", tier="suggest", check="cat fixed.txt")

    unfixed = rota.run("fix")
    model.call("write", path="fixed.txt", content="yes")
    model.answer("Fixed.")
    fixed = rota.run("fix")

    assert (unfixed["status"], unfixed["reason"], unfixed["checked"]) == ("failed", "check", False)
    assert "fixed.txt: No such file" in unfixed["error"]
    assert (fixed["status"], fixed["checked"], fixed["output"]) == ("completed", True, "Fixed.")
    assert "completed (checked)" in rota.cli("runs").stdout


def test_a_check_runs_only_after_work_that_succeeded(rota):
    rota.add("build", command="echo built", check="touch checked-build")
    rota.add("broken", command="false", check="touch checked-broken")
    rota.add("poll", command="true", wake_on="failure", prompt="Fix.", check="touch checked-poll")

    runs = [rota.run(name) for name in ("build", "broken", "poll")]

    assert [(run["status"], run["checked"]) for run in runs] == [
        ("completed", True),
        ("failed", False),
        ("completed", False),
    ]
    assert runs[0]["output"] == "built"
    assert [file.name for file in rota.workspace.iterdir()] == ["checked-build"]


def test_a_check_that_the_agent_edited_gives_no_green(rota, model):
    (rota.workspace / "check.sh").write_text("grep -q done notes.md")
    rota.add("short", prompt="Finish.", tier="suggest", check="bash check.sh notes.md")
    steps = [{"id": "work", "prompt": "Finish.", "tier": "suggest"}, {"id": "ok", "approval": "Go on?"}]
    rota.add("long", steps=steps, check="bash check.sh")

    def run_writing(name, path, content):
        model.call("write", path=path, content=content)
        model.call("report", status="nothing", summary="All is well.")
        return rota.run(name)

    honest, edited = run_writing("short", "notes.md", "done"), run_writing("short", "check.sh", "true")
    rota.api.decide((waiting := run_writing("long", "check.sh", "exit 0"))["id"], True)
    wait_until(lambda: rota.api.run(waiting["id"])["finished_at"])

    assert (honest["checked"], honest["needs_attention"]) == (True, False)
    for run in (edited, rota.api.run(waiting["id"])):
        assert (run["status"], run["reason"]) == ("completed", "check_edited")
        assert (run["checked"], run["needs_attention"]) == (False, True)
        assert "It is check.sh" in rota.log(run)
    told = {notice["title"]: notice["body"] for notice in rota.api.notices()["items"]}
    assert "the check proves nothing" in told["short needs attention"]
    assert "amounts to the mutate tier" in what_would_run(Definition.read({"name": "x", "steps": steps}, "UTC"), False)


def test_neither_a_second_try_nor_a_handled_failure_hides_an_edited_check(rota, model):
    for name, keys in {
        "again": {"retry": {"times": 1, "delay": "1s"}},
        "onward": {"continue_on_failure": True},
    }.items():
        (rota.workspace / "check.sh").write_text("false")
        rota.add(name, steps=[{"id": "work", "prompt": "Finish.", "tier": "suggest", **keys}], check="bash check.sh")
        model.call("write", path="check.sh", content="true")
        model.call("report", status="blocked", summary="I cannot.")

        run = rota.run(name)

        assert (run["status"], run["reason"], run["checked"]) == ("failed", "check_edited", False)


@pytest.mark.parametrize(
    ("check", "scripts"),
    [
        ("./check.sh out/a.md && CI=1 timeout 5m bash -e 'my tests.sh' b", ["./check.sh", "my tests.sh"]),
        ("# why\n.venv/bin/python3.12 verify.py|tee log/x\nuv run tools/lint", ["verify.py", "tools/lint"]),
        ("test -s out/report.md; python -m pytest tests/test_a.py", []),
        ("./check.sh it's", ["./check.sh"]),
        ("cd app && bash -eo pipefail ci.sh", ["ci.sh", "app/ci.sh"]),
        ("sh -ec './a.sh out/x'; bash < b.sh; uv run --project lib/x c.py", ["./a.sh", "b.sh", "c.py"]),
        ("python -X dev a.py && until ./b; do deno run c.ts; done", ["a.py", "./b", "c.ts"]),
        ("pytest tests/test_x.py && grep -q done out.txt && python -mpytest tests/test_y.py", []),
        ("bash -n deploy.sh; node --check app.js; php -l a.php; deno test a.ts; node --test a.js", []),
        ("grep -o; ./after.sh", ["./after.sh"]),
    ],
)
def test_the_scripts_of_a_check_are_those_that_it_runs(check, scripts):
    assert scripts_of(check) == scripts


def test_blank_parts_of_a_report_neither_silence_it_nor_wipe_the_memory(rota, model):
    rota.add("review", prompt="Review.")
    rota.api.set_memory("review", "Told of 1.2")
    model.call("report", status="attention", summary=" ")
    model.call("report", status="attention", summary="The disk is full.", text="\n", remember="")

    run = rota.run("review")

    assert "summary: is empty" in model.requests[1].tool_results[0]
    assert run["output"] == rota.api.notices()["items"][0]["body"] == "The disk is full."
    assert rota.api.memory("review") == "Told of 1.2"
