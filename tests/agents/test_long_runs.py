"""Runs that fill the model's context, which Pi then summarises."""

import threading

import pytest
from agents.pi_files import editing

from rota.testing import Call, Reply

TASK = "Count the words, and never touch main."
NEARLY_FULL = (125_000, 0)  # $0.375


def write_notes(usage=(100, 0)):
    return Reply("word " * 8_000, calls=[Call("ls")], usage=usage)  # 10,000 tokens


def spent(rota):
    return rota.show("job")["spending"]["today_micros"]


@pytest.fixture
def rota(rota):
    with editing(rota, "settings.json") as settings:
        settings["compaction"] = {"keepRecentTokens": 100}
    return rota


def test_the_rules_and_the_task_outlast_a_summary_and_one_in_flight_at_a_crash_is_charged(rota, model):
    rota.add("job", prompt=TASK, output_schema={"required": ["words"]})
    rota.api.set_memory("job", "Chapter 1 is counted.")
    model.queue(write_notes(), write_notes(NEARLY_FULL), Reply("I was counting.", usage=(1000, 0)))
    model.call("report", status="ok", summary="Counted.", data={"words": 1})

    run = rota.run("job")

    recap, summary = model.requests[-1].texts("user")
    assert (run["status"], "I was counting." in summary) == ("completed", True)
    assert all(words in recap for words in (TASK, "its status is blocked", '"required": ["words"]', "Do not repeat"))
    assert "Chapter 1 is counted." in recap
    assert (before := spent(rota)) == run["usage"]["cost_micros"]

    model.queue(write_notes(), write_notes(NEARLY_FULL), Reply("Held.", after=(release := threading.Event())))
    rota.api.start("job")
    assert not model.wait_for_requests(7)[-1].tools
    rota.kill()
    release.set()
    rota.start()

    assert 30_000 < spent(rota) - before - 375_300 < 35_000


def test_no_summary_is_bought_after_the_answer_nor_charged_when_pi_made_none(rota, model):
    rota.add("job", prompt=TASK, budget={"run": 0.3})
    model.queue(write_notes(), write_notes(), Reply("Done.", usage=NEARLY_FULL))

    answered = rota.run("job")

    assert (answered["status"], len(model.requests)) == ("completed", 3)

    overflow = Reply("Your input exceeds the context window of this model", status=400)
    model.queue(write_notes(), write_notes(), overflow, Reply("I was counting."), overflow)

    failed = rota.run("job")

    assert (failed["reason"], failed["usage"]["partial"]) == ("provider_error", False)
    assert rota.log(failed).count("summarised") == 1
    assert spent(rota) == answered["usage"]["cost_micros"] + failed["usage"]["cost_micros"]


def test_an_attempt_at_a_summary_is_charged_if_it_broke_off_and_not_if_it_was_refused(rota, model):
    rota.add("job", prompt=TASK)
    attempts = Reply("Slow down.", status=429), Reply("I was", cut=True), Reply("I was counting.")
    model.queue(write_notes(), write_notes(NEARLY_FULL), *attempts, Reply("Done."))

    run = rota.run("job")

    assert (run["output"], run["usage"]["partial"], rota.log(run).count("again after")) == ("Done.", True, 2)
    assert 30_000 < spent(rota) - run["usage"]["cost_micros"] < 35_000


def test_the_file_that_pi_keeps_a_long_output_in_lasts_as_long_as_the_step(stopped, model):
    (temporary := stopped.folder / "tmp").mkdir()
    stopped.env["TMPDIR"] = str(temporary)
    stopped.start().add("job", prompt="Work.", tier="mutate")
    model.queue(Reply(calls=[Call("bash", command="seq 9999"), Call("bash", command="seq 9999; sleep 60", timeout=1)]))
    model.call("bash", command='cat "$TMPDIR"/pi-bash-* | wc -l')

    assert stopped.run("job")["status"] == "completed"
    assert model.requests[-1].tool_results[-1].strip() == "19998"
    assert not list(temporary.glob("pi-bash-*"))
