import shutil
import subprocess
from datetime import timedelta

import pytest
from graphs.building import deed, deeds, each, run_of, sh, start, states, tool, until, wait_for_step, workflow
from harness import instant, wait_until
from programs import needs

from rota.client import Client
from rota.core.errors import Conflict, Forbidden, Refused

ASK = {"id": "ask", "approval": "Go on?"}


def decide(rota, run, approve=True, step=None):
    return rota.api.wait(rota.api.decide(run["id"], approve, step)["id"])


def test_an_approval_waits_across_restarts_with_no_slot_and_lets_the_exact_output_through(stopped):
    rota = stopped.start(max_commands=1)
    rota.api.set_secret("WORDS", "correct-horse")
    ask = {"id": "ask", "approval": "Send ${{ steps.draft.output }}?"}

    waiting = run_of(rota, deed("draft", "printf 'correct-%s' horse"), ask, deed("send", "wc -c"))
    later = rota.run(waiting["automation"])

    assert (waiting["status"], later["status"], waiting["deadline"]) == ("waiting", "waiting", None)
    [approval, _], notices = rota.api.approvals(), rota.api.notices()["items"]
    assert instant(approval["expires_at"]) - instant(approval["asked_at"]) > timedelta(days=7, seconds=-1)
    assert f"rota approve {waiting['id']}" in notices[-1]["body"]
    assert "correct-horse" not in approval["question"] + notices[-1]["body"]
    with pytest.raises(Forbidden, match="Only a person"):
        Client(rota.home, as_agent=True).decide(waiting["id"], True)

    rota.kill()
    rota.start().restart()
    approved, rejected = rota.json("approve", waiting["id"]), rota.json("reject", later["id"], "-m", "Too long")

    assert (approved["status"], int(approved["output"])) == ("completed", len("correct-horse"))
    assert (rejected["reason"], states(rejected)["send"]) == ("rejected", "upstream")
    assert "Too long" in rejected["error"]
    assert deeds(rota) == ["draft", "draft", "send"]
    assert len(rota.api.notices()["items"]) == 2  # neither was asked twice
    with pytest.raises(Refused, match="waits for no approval"):
        rota.api.decide(waiting["id"], True)


def test_the_deadline_stands_still_for_an_approval_until_it_expires(stopped):
    rota = stopped.start(at="2030-01-01T00:00:00Z")
    patient = run_of(rota, ASK, {"id": "late", "notify": "In time"}, timeout="1s")
    long = run_of(rota, sh("before", "sleep 1.1"), ASK, sh("after", until("go")), timeout="1h")
    brief = run_of(rota, ASK | {"expires": "1h"}, deed("never"), deed("tidy", always=True))
    lapsed = run_of(rota, ASK, deed("never"))

    rota.set_clock("2030-01-03T00:00:00Z")

    assert wait_until(lambda: rota.api.run(brief["id"])["reason"]) == "expired"
    assert decide(rota, patient)["output"] == "In time"
    rota.api.decide(long["id"], True)
    long = wait_for_step(rota, long, "after", "running")
    left = instant(long["deadline"]) - instant(long["steps"][-1]["started_at"])
    assert timedelta(minutes=59) < left < timedelta(minutes=59, seconds=59)
    rota.stop()
    rota.start(at="2030-01-09T00:00:00Z")
    with pytest.raises(Refused):
        rota.api.decide(lapsed["id"], True)
    assert rota.api.wait(lapsed["id"])["reason"] == "expired"
    assert deeds(rota) == ["tidy"]


def test_approvals_beside_running_branches_and_each_other(rota):
    run = start(rota, sh("slow", until("go"), needs=[]), ASK, deed("then", "touch go", needs=["ask"]))
    assert wait_for_step(rota, run, "ask", "waiting")["status"] == "running"
    assert (decide(rota, run)["status"], deeds(rota)) == ("completed", ["then"])

    workflow(rota, "gated", ASK, deed("do"))
    several = run_of(rota, {"id": "all", "uses": "gated", **each([1, 2, 3], parallel=2)})
    with pytest.raises(Conflict, match=r"all\[0\].ask, all\[1\].ask"):
        rota.api.decide(several["id"], True)
    for index in (1, 2, 0):
        several = decide(rota, several, step=f"all[{index}].ask")
    assert (several["status"], deeds(rota)) == ("completed", ["do2", "do3", "do1"])


def test_going_on_starts_no_item_that_a_failure_had_ruled_out(rota):
    second_fails_first = f"if [ $ITEM = 1 ]; then {until('go')}; else false; fi"
    run = start(rota, deed("x", second_fails_first, needs=[], **each([1, 2, 3], parallel=2)), ASK)
    wait_for_step(rota, run, "x[1]", "exit_code")
    (rota.workspace / "go").touch()

    assert rota.api.wait(run["id"])["status"] == "waiting"
    assert decide(rota, run)["status"] == "failed"
    assert sorted(deeds(rota)) == ["x1", "x2"]


def test_a_waiting_run_can_be_cancelled_and_does_not_go_on_with_a_changed_workflow(rota):
    plain, tidy = run_of(rota, ASK, deed("no")), run_of(rota, deed("up"), ASK, deed("no"), deed("down", always=True))
    workflow(rota, "later", deed("old"))
    changed = run_of(rota, ASK, {"id": "go", "uses": "later"})
    workflow(rota, "later", deed("new"))

    for run in (plain, tidy):
        assert rota.api.wait(rota.api.cancel(run["id"])["id"])["status"] == "cancelled"
    assert decide(rota, changed)["reason"] == "library"
    assert (deeds(rota), rota.api.approvals()) == (["up", "down"], [])


def test_a_run_whose_items_change_while_it_waits_only_cleans_up_and_as_it_would_have(rota):
    down = deed("down", 'test "$MADE" = thing', always=True, env={"MADE": "${{ steps.up.output }}"})
    workflow(rota, "tidy", deed("first"), deed("second"))
    tools = [tool(rota.home.library, name, bash=f"echo {name} >> deeds") for name in ("same", "other")]
    workflow(rota, "edited", deed("up", "echo thing"), ASK, deed("work"), down)
    workflow(rota, "removed", ASK, {"id": "tidy", "uses": "tidy", "always": True}, deed("work"))
    calls = [{"id": name, "tool": name, "always": True} for name in ("other", "same")]
    waiting = [run_of(rota, {"id": "inner", "uses": name}) for name in ("edited", "removed")]
    waiting.append(run_of(rota, ASK, deed("work"), *calls))

    workflow(rota, "edited", deed("new", always=True))
    shutil.rmtree(rota.home.library / "workflows/removed")
    (tools[1] / "main.sh").write_text("echo new >> deeds")
    ended = [decide(rota, run) for run in waiting]

    assert [(run["status"], run["reason"]) for run in ended] == [("failed", "library")] * 3
    assert "The workflow edited changed while the run waited" in ended[0]["error"]
    assert deeds(rota) == ["up", "down", "first", "second", "same"]
    assert states(ended[0])["inner.down"] == "completed"


@needs("git")
def test_a_worktree_stays_open_while_its_run_waits(rota):
    commit = "git init -q; git -c user.name=T -c user.email=t@example.org commit -q --allow-empty -m Start"
    subprocess.run(["bash", "-ec", commit], cwd=rota.workspace, env=rota.env, check=True)
    steps = (sh("write", "echo draft > note"), ASK, sh("read", "cat note"))
    approved, cancelled = run_of(rota, *steps, worktree=True), run_of(rota, *steps, worktree=True)

    rota.restart()
    approved, cancelled = decide(rota, approved), rota.api.wait(rota.api.cancel(cancelled["id"])["id"])

    assert (approved["output"], cancelled["status"]) == ("draft", "cancelled")
    assert all("+draft" in rota.api.diff(run["id"])["diff"] for run in (approved, cancelled))
    assert not list(rota.home.worktrees.iterdir())
    assert not (rota.workspace / "note").exists()
