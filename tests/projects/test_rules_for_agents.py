import json
from datetime import timedelta

from harness import wait_until
from projects.agent import AGENTS_SHELL, REMINDER, SHELL, call, create, refusal

from rota.core import yaml_text
from rota.testing import Call, Reply


def test_the_question_shows_exactly_what_will_run_and_a_yes_is_for_that_alone(rota):
    command = "echo safe\r\x1b[2K\u202e\u200b " + "x" * 5000 + "\ntouch ran"
    wanted = {"action": "create", "name": "job", **SHELL, "command": command, "failurePrompt": "Mend it."}

    question = call(rota, can_ask=True, **wanted)["confirm"]

    (shown,) = yaml_text.read(question["text"].encode(), "dialog")
    assert shown.data["command"].endswith("x" * 5000 + "\ntouch ran")
    assert (shown.data["failure_prompt"], shown.data["tier"]) == ("Mend it.", "mutate")
    assert question["text"].replace("\n", "").isprintable()
    (other := rota.folder / "other").mkdir()
    for change in ({"command": "touch ran"}, {"every": "1m"}, {"cwd": other}):
        assert call(rota, can_ask=True, consent=question["digest"], **wanted | change)["confirm"]
    for tier in ("suggest", "mutate"):
        assert call(rota, can_ask=True, action="create", name="job", prompt="Go.", once="1s", tier=tier)["confirm"]
    assert rota.api.all_automations() == []


def test_with_nobody_there_no_action_sets_it_going(rota, model):
    create(rota, "shell", **SHELL)
    create(rota, "soon", kind="shell", command="touch ran", once="1s")
    create(rota, "writer", prompt="Edit.", every="1h", tier="suggest")
    create(rota, "later", kind="notify", prompt="Now.", once="2s")

    for name in ("shell", "soon", "writer"):
        call(rota, action="disable", id=name)
        call(rota, action="update", id=name, missedWindow="skip")
        for action in ("enable", "run_now"):
            assert "rota enable" in refusal(rota, action=action, id=name)
    rota.fired("later", 1)

    assert len(rota.runs()) == 1
    assert model.requests == []
    rota.cli("enable", "soon")
    assert rota.fired("soon", 1)[0]["status"] == "completed"


def test_a_waiting_job_that_is_lowered_to_reading_can_be_enabled(rota):
    create(rota, "writer", prompt="Edit.", every="1h", tier="suggest")

    call(rota, action="update", id="writer", tier="read_only", yes=True)

    assert rota.show("writer")["enabled"]


def test_changing_a_command_or_raising_a_tier_needs_a_new_yes(rota):
    create(rota, "shell", **SHELL | {"command": "true"}, yes=True)
    create(rota, "reader", prompt="Read.", every="1h")

    for name, change in (("shell", {"command": "touch ran"}), ("reader", {"tier": "mutate"})):
        assert call(rota, action="update", id=name, can_ask=True, **change)["confirm"]
        assert (rota.show(name)["revision"], rota.show(name)["enabled"]) == (1, True)
        call(rota, action="update", id=name, **change)
        assert rota.show(name)["paused_by"] == "consent"
    assert not (rota.workspace / "ran").exists()

    call(rota, action="update", id="shell", command="touch agreed", yes=True)
    assert (rota.workspace / "agreed").exists()
    assert rota.show("shell")["enabled"]


def test_agents_may_create_ten_a_minute_and_keep_fifty_in_a_scope(stopped):
    rota = stopped.start(at="2030-01-01T00:00:00Z")
    for minute in range(5):
        for number in range(10):
            create(rota, f"job {minute} {number}", **REMINDER)
        assert "10 jobs a minute" in refusal(rota, action="create", name="more", scope="project", **REMINDER)
        rota.set_clock(rota.now() + timedelta(seconds=61))
        wait_until(lambda: not_rate_limited(rota))

    assert "50 jobs" in refusal(rota, action="create", name="more", **REMINDER)
    rota.add("the person's", notify="No limit.")
    create(rota, "in the project", scope="project", **REMINDER)
    call(rota, action="cancel", id="job 0 0")
    create(rota, "more", **REMINDER)


def not_rate_limited(rota):
    return call(rota, action="create", name="probe", scope="project", can_ask=True, **SHELL)["confirm"]


def test_an_agents_shell_gains_nothing_by_using_the_rota_command(rota):
    (rota.workspace / ".rota").mkdir()
    (rota.workspace / ".rota/filed.yaml").write_text("command: touch ran\n")
    rota.add_enabled("theirs", command="true", every="1h")

    def refused(*arguments):
        return rota.cli(*arguments, env=AGENTS_SHELL, code=1).stderr

    rota.cli("add", "mine", "--command", "touch ran", "--every", "1h", env=AGENTS_SHELL)
    assert "rota enable mine" in refused("run", "mine")
    assert "rota enable mine" in refused("enable", "mine", "--test")
    assert "Only a person" in refused("trust", "--yes")
    assert "not trusted" in refused("run", "filed")
    rota.cli("edit", "theirs", "--command", "touch ran", env=AGENTS_SHELL)
    assert "rota enable theirs" in refused("run", "theirs")
    assert not (rota.workspace / "ran").exists()


def test_events_wait_with_an_agents_edit_for_a_yes_that_no_pause_gets_round(rota):
    rota.add("leader", command="true")
    rota.add_enabled("follower", after="leader", command="true")
    rota.cli("edit", "follower", "--command", "touch ran", env=AGENTS_SHELL)

    rota.run("leader")
    assert len(rota.runs("follower", status="queued")) == 1

    rota.cli("pause", "follower", env=AGENTS_SHELL)
    rota.run("leader")
    assert len(rota.runs("follower", status="queued")) == 1
    assert "rota enable follower" in rota.cli("run", "follower", env=AGENTS_SHELL, code=1).stderr
    assert not (rota.workspace / "ran").exists()


def test_no_agent_switches_on_a_command_that_a_person_has_left_off(rota):
    rota.add_enabled("paused", command="true", every="1h")
    rota.api.pause("paused")
    rota.add("draft", command="touch ran", every="1h")

    for name in ("paused", "draft"):
        assert "Only a person" in refusal(rota, action="enable", id=name)
        assert "Only a person" in rota.cli("enable", name, "--test", env=AGENTS_SHELL, code=1).stderr
        assert not rota.show(name)["enabled"]
    call(rota, action="enable", id="paused", yes=True)
    assert rota.show("paused")["enabled"]


def unattended(rota, model, name, *calls):
    """What the tool answered to each call that the automation's agent made."""

    def respond(request):
        done = len(request.tool_results)
        if "schedule" not in request.tools or done == len(calls):
            answers[:] = request.tool_results or answers
            return Reply("Done.")
        return Reply(calls=[Call("schedule", **calls[done])])

    answers, model.respond = [], respond
    assert rota.run(name)["status"] == "completed"
    return answers


def test_an_unattended_run_has_the_tool_only_if_named_and_changes_things_only_at_mutate(rota, model):
    rota.add("plain", prompt="Go.", tier="mutate")
    rota.run("plain")
    assert "schedule" not in model.requests[-1].tools
    changes = [{"action": action, "id": "plain"} for action in ("cancel", "enable", "disable", "run_now", "trust")]
    changes += [{"action": "create", "name": "new", **REMINDER}, {"action": "update", "id": "plain", "every": "1h"}]

    for tier in ("read_only", "suggest"):
        rota.add(tier, prompt="Go.", tier=tier, tools=["schedule"])
        listed, history, *refused = unattended(rota, model, tier, {"action": "list"}, {"action": "history"}, *changes)
        assert "plain" in listed
        assert "completed" in history
        assert ["can only list" in text for text in refused] == [True] * len(changes)
    assert len(rota.api.all_automations()) == 3


def test_an_unattended_run_starts_nothing_stronger_than_itself(rota, model):
    rota.api.set_secret("KEY", "a-long-secret")
    rota.add("keyed", command="touch ran", secrets=["KEY"])
    rota.add("rich", prompt="Spend.", budget={"run": 3, "day": 9})
    rota.add("boss", prompt="Go.", tier="mutate", tools=["schedule"], budget={"run": 1, "day": 2})
    (rota.workspace / ".rota").mkdir()
    (rota.workspace / ".rota/filed.yaml").write_text("command: touch ran\n")

    keyed, edited, rich, trust, held, shell, child = unattended(
        rota,
        model,
        "boss",
        {"action": "run_now", "id": "keyed"},
        {"action": "update", "id": "keyed", "command": "echo $KEY"},
        {"action": "enable", "id": "rich"},
        {"action": "trust"},
        {"action": "run_now", "id": "filed"},
        {"action": "create", "name": "shell", **SHELL},
        {"action": "create", "name": "child", "prompt": "Look.", "every": "1h"},
    )

    assert "secrets 'KEY'" in keyed
    assert "secrets 'KEY'" in edited
    assert "a larger budget" in rich
    assert "Only a person" in trust
    assert "not trusted" in held
    assert "rota enable shell" in shell
    assert "Created child" in child
    assert wait_until(lambda: rota.show("child")["enabled"])
    assert rota.show("child")["budget"] == rota.show("boss")["budget"]
    assert not (rota.workspace / "ran").exists()


def test_what_a_run_creates_spends_from_that_runs_daily_budget(stopped, model):
    rota = stopped.start(max_agents=1)  # so the test that it starts must wait for its own slot
    rota.add("boss", prompt="Go.", tier="mutate", tools=["schedule"], budget={"day": 1})

    (reply,) = unattended(rota, model, "boss", {"action": "create", "name": "child", "prompt": "Look.", "every": "1h"})

    assert "no result yet" in reply
    wait_until(lambda: rota.show("child")["enabled"])
    model.answer("Costly.", usage=(10, 100_000))
    rota.run("child")
    assert [rota.run(name)["reason"] for name in ("boss", "child")] == ["budget", "budget"]


def test_an_imported_command_needs_a_yes_until_a_person_has_run_it(rota):
    daily = {"type": "daily", "hour": 9, "minute": 0, "at": "09:00"}
    job = {"id": "a" * 12, "name": "old", "action": "shell", "command": "touch ran", "schedule": daily, "enabled": True}
    (rota.workspace / ".pi").mkdir()
    (rota.workspace / ".pi/schedule.json").write_text(json.dumps({"version": 1, "jobs": [job]}))
    rota.cli("import", "pi-schedule", ".pi/schedule.json")

    assert "touch ran" in call(rota, can_ask=True, action="run_now", id="old")["confirm"]["text"]
    assert "Only a person" in refusal(rota, action="run_now", id="old")
    assert rota.runs() == []
    rota.run("old")
    assert call(rota, action="run_now", id="old")["details"]["run"]["status"] == "completed"


def test_a_run_that_waits_for_an_approval_is_reported_as_waiting(rota):
    rota.add("release", steps=[{"id": "ok", "approval": "Go?"}])

    assert "is waiting" in call(rota, action="run_now", id="release")["text"]
    assert "Only a person" in rota.cli("approve", rota.runs()[0]["id"], env=AGENTS_SHELL, code=1).stderr
