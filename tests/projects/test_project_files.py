"""`.rota/*.yaml`: nothing runs by itself until its content is trusted."""

from datetime import timedelta

import jsonschema
import pytest
import yaml
from folders import git
from projects.agent import REMINDER, SHELL, call, create, refusal

JOB = "every: 1h\ncommand: echo one >> ran\n"


@pytest.fixture
def rota(stopped):
    (stopped.workspace / ".rota").mkdir()
    return stopped.start(at="2030-01-01T00:00:00Z")


def write(rota, name, text):
    (rota.workspace / ".rota" / name).write_text(text)


def ran(rota):
    file = rota.workspace / "ran"
    return file.read_text().split() if file.exists() else []


def pass_an_hour(rota):
    """Returns once the scheduler has dealt with it."""
    name = f"tick {len(rota.api.all_automations())}"
    rota.add(name, notify="Tick.", once="61m")
    rota.set_clock(rota.now() + timedelta(minutes=62))
    rota.fired(name, 1)


def told(rota, kind):
    return [notice["body"] for notice in rota.api.notices()["items"] if notice["kind"] == kind]


def test_a_clones_files_run_nothing_until_trusted_and_stay_due(rota):
    write(rota, "job.yaml", JOB)
    write(rota, "single.yml", "once: 1s\ncommand: echo single >> ran\n")
    write(rota, "nag.yaml", "every: 1m\nnotify: Hello.\n")

    assert [job["held"] for job in rota.json("list")] == ["untrusted"] * 3
    pass_an_hour(rota)
    rota.restart()
    assert "echo one >> ran" in rota.cli("trust", "--dry-run").stdout
    assert len(rota.runs()) == 1
    assert len(told(rota, "held")) == 3

    assert "echo single >> ran" in rota.cli("trust").stdout
    rota.fired("single", 1)
    assert ran(rota) == ["single"]
    assert not rota.show("job")["enabled"]
    rota.cli("trust", "--enable")
    assert rota.show("job")["enabled"]
    assert (rota.workspace / ".rota/job.yaml").read_text() == JOB
    assert len(list((rota.workspace / ".rota").iterdir())) == 3


def test_a_changed_file_is_held_when_it_comes_due_and_told_of_once(rota):
    write(rota, "job.yaml", JOB)
    write(rota, "other.yaml", "every: 1h\ncommand: 'true'\n")
    rota.cli("trust", "--enable")
    before = len(told(rota, "held"))

    write(rota, "job.yaml", JOB.replace("one", "two"))
    pass_an_hour(rota)
    pass_an_hour(rota)

    assert ran(rota) == ["one"]
    assert rota.fired("other", 2)
    assert len(told(rota, "held")) == before + 1
    assert "rota trust" in rota.cli("why", "job").stdout
    shown = rota.cli("trust").stdout
    assert "echo two" in shown
    assert "other.yaml" not in shown
    assert ran(rota) == ["one", "two"]
    assert rota.show("job")["enabled"]


def test_switching_branches_and_back_loses_nothing(rota):
    write(rota, "job.yaml", JOB)
    git(rota.workspace, "init", "-b", "main")
    for arguments in (["add", "."], ["commit", "-m", "One"], ["switch", "-c", "changed"]):
        git(rota.workspace, *arguments)
    write(rota, "job.yaml", JOB.replace("one", "two"))
    write(rota, "extra.yaml", JOB)
    for arguments in (["add", "."], ["commit", "-m", "Two"], ["switch", "--orphan", "empty"], ["switch", "main"]):
        git(rota.workspace, *arguments)
    rota.cli("trust", "--enable")
    before = rota.show("job")

    git(rota.workspace, "switch", "changed")
    assert rota.show("job")["held"] == "untrusted"
    git(rota.workspace, "switch", "--orphan", "empty")
    pass_an_hour(rota)
    assert rota.show("job")["held"] == "missing"
    assert "missing" in rota.cli("run", "job", code=1).stderr
    git(rota.workspace, "switch", "main")

    assert rota.fired("job", 1)[0]["scheduled_for"] == before["next_run_at"]
    assert ran(rota) == ["one", "one"]
    assert (rota.show("job")["id"], rota.show("job")["revision"]) == (before["id"], before["revision"])
    assert "extra" not in [job["name"] for job in rota.json("list")]


def test_a_persons_run_works_on_a_held_job_and_trusts_nothing_and_an_agents_does_not(rota):
    write(rota, "job.yaml", JOB)
    rota.cli("trust", "--enable")
    write(rota, "job.yaml", JOB.replace("one", "two"))

    for action in ("run_now", "enable", "update"):
        assert "not trusted" in refusal(rota, action=action, id="job", every="5m", can_ask=True)
    rota.cli("run", "job")
    rota.cli("enable", "job")
    pass_an_hour(rota)

    assert ran(rota) == ["one", "two"]
    assert rota.show("job")["held"] == "untrusted"


def test_creating_a_project_job_trusts_that_job_alone(rota):
    write(rota, "mine.yaml", "name: theirs\nonce: 1s\ncommand: touch ran\n")

    job = create(rota, "mine", **REMINDER)

    assert (job["source"], job["held"], job["enabled"]) == (".rota/mine-2.yaml", None, True)
    assert rota.show("theirs")["held"] == "untrusted"
    call(rota, action="cancel", id="mine")
    assert [file.name for file in (rota.workspace / ".rota").iterdir()] == ["mine.yaml"]


def test_the_tools_trust_needs_a_yes_to_the_content_as_it_is(rota):
    write(rota, "job.yaml", JOB)
    assert "rota trust" in refusal(rota, action="trust")
    question = call(rota, action="trust", can_ask=True)["confirm"]
    assert "echo one >> ran" in question["text"]

    write(rota, "job.yaml", JOB.replace("one", "two"))
    assert "echo two" in call(rota, action="trust", can_ask=True, consent=question["digest"])["confirm"]["text"]
    assert rota.show("job")["held"]

    call(rota, action="trust", yes=True)
    assert not rota.show("job")["held"]
    assert "Nothing new" in call(rota, action="trust", can_ask=True)["text"]


def test_trust_enable_leaves_off_what_was_paused_or_never_shown(rota):
    write(rota, "paused.yaml", "every: 1h\ncommand: 'true'\n")
    rota.cli("trust", "--enable")
    rota.cli("pause", "paused")
    create(rota, "an agent's", **SHELL)

    rota.cli("trust", "--enable")

    assert not (rota.workspace / "ran").exists()
    assert [job["enabled"] for job in rota.json("list")] == [False, False]


def test_a_broken_file_is_reported_with_its_line_and_the_others_go_on(rota):
    write(rota, "job.yaml", JOB)
    write(rota, "was-good.yaml", "every: 1h\nnotify: Hi.\n")
    rota.cli("trust", "--enable")
    write(rota, "was-good.yaml", "every: 1h\n<<<<<<< HEAD\nnotify: Hi.\n")
    write(rota, "typo.yaml", "# A comment\ncommand: ls\nevery: often\n")
    write(rota, "twin.yaml", "notify: Hi.\nname: Job\n")
    write(rota, "away.yaml", "command: ls\nworkspace: ..\n")
    (rota.folder / "private").write_text("password: hunter2\n")
    (rota.workspace / ".rota/link.yaml").symlink_to(rota.folder / "private")

    pass_an_hour(rota)

    assert rota.fired("job", 1)[0]["status"] == "completed"
    assert (rota.show("was-good")["held"], rota.runs("was-good")) == ("broken", [])
    for text in (rota.cli("trust").stderr, call(rota, action="list")["text"], "".join(told(rota, "broken"))):
        for place in ("was-good.yaml, line", "typo.yaml, line 3", "twin.yaml, line 2", "away.yaml, line 2"):
            assert place in text
        assert "link.yaml is not a plain file" in text
    assert len(told(rota, "broken")) == 5


def test_trusting_a_removal_deletes_the_job_and_line_ends_change_nothing(rota):
    write(rota, "job.yaml", JOB)
    write(rota, "old.yaml", JOB)
    rota.cli("trust")

    write(rota, "job.yaml", JOB.replace("\n", "\r\n"))
    (rota.workspace / ".rota/old.yaml").unlink()

    assert not rota.show("job")["held"]
    assert "will be deleted" in rota.cli("trust").stdout
    assert [job["name"] for job in rota.json("list")] == ["job"]


def test_a_file_whose_name_was_taken_is_read_once_the_name_is_free(rota):
    rota.add("job", notify="First.")
    write(rota, "job.yaml", JOB)
    assert "exists already" in rota.cli("trust", "--dry-run").stderr

    rota.edit("job", name="first")

    assert rota.show("job")["source"] == ".rota/job.yaml"


def test_the_schema_takes_what_rota_takes_and_refuses_mistakes(rota):
    validator = jsonschema.Draft202012Validator(schema := rota.json("schema"))
    validator.check_schema(schema)
    create(rota, "made", kind="shell", command="ls", dailyAt="09:00", maxRuns=2, prompt="A\nB", timeoutMs=500)
    write(rota, "short.yaml", "prompt: Go.\ntools: schedule\nbudget: {run: 0.5, day: 5}\ncron: 0 9 * * 1\n")

    assert rota.json("trust")["problems"] == []
    for file in (rota.workspace / ".rota").iterdir():
        validator.validate(yaml.safe_load(file.read_text()))
    for mistake in ({"promt": "Go."}, {"tier": "root"}, {"max_runs": 0}):
        assert not validator.is_valid(mistake)
