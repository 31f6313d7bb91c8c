"""The way through a graph, with no daemon: any order of endings, any failures, a stop or a wait at any point."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.core import limits, states
from rota.core.definition import Definition
from rota.core.expansion import expand
from rota.core.expressions import expression
from rota.core.flow import Flow
from rota.core.graph import outcome
from rota.core.items import Routine
from rota.core.redact import Redactor
from rota.core.result import Exact, Result
from rota.core.states import Reason, Status
from rota.runners.cpu_timer import cpu_timer

DONE = Result(Status.COMPLETED, exit_code=0)
FAILED = Result(Status.FAILED, Reason.EXIT_CODE, exit_code=1)
SECRET = "plain-words-" * 5
expression("false")  # loading CEL changes the recursion limit, which hypothesis would warn of


class Shelf(dict):
    def routine(self, name):
        return Routine.model_validate({"name": name, "steps": self[name]})


def graph_of(shelf=(), **keys):
    return expand(Definition.model_validate({"name": "graph", **keys}), Shelf(shelf))


def printed(text):
    return Result(Status.COMPLETED, exit_code=0, exact=Exact.of(text))


class Played:
    """Stands where the daemon does, and keeps what its store would."""

    def __init__(self, graph):
        self.graph, self.started, self.running, self.results, self.begun = graph, [], [], {}, set()
        self.resume()

    def resume(self):
        self.flow = Flow(self.graph, {}, {}, {}, Redactor([SECRET]), cpu_timer, set(self.begun))

    def advance(self):
        while True:
            self.flow.advance()
            for mark in self.flow.marks:
                self.begun.add(mark.key)
                if mark.result:
                    assert self.results.setdefault(mark.key, mark.result).status == mark.result.status
            self.flow.marks.clear()
            if not self.flow.ready and not self.flow.catch_up():
                return
            while self.flow.ready:
                self.take_up(self.flow.ready.popleft())

    def take_up(self, task):
        if task.key in self.results:
            self.flow.finish(task.key, self.results[task.key])
        elif task.key not in self.begun:
            holder = task.key.rpartition("[" if task.key.endswith("]") else ".")[0]
            assert holder not in self.results
            if not task.key.endswith("]"):
                assert all(f"{holder}.{need}".lstrip(".") in self.results for need in task.step.needs)
            self.begun.add(task.key)
            self.started.append(task)
            self.running.append(task)

    def play(self, result_of=lambda task: DONE, pick=lambda running: running[0], between=lambda run: None):
        self.advance()
        while self.running:
            between(self)
            self.running.remove(task := pick(self.running))
            self.results[task.key] = result_of(task)
            self.flow.finish(task.key, self.results[task.key])
            self.advance()
        self.result, self.keys = self.flow.result, [task.key for task in self.started]
        assert self.result
        return self


@st.composite
def step_lists(draw, *extras):
    steps = []
    for id in "abcdef"[: draw(st.integers(1, 6))]:
        needs = draw(st.lists(st.sampled_from([step["id"] for step in steps]), unique=True)) if steps else []
        step = {"id": id, "command": "true", "needs": needs}
        for extra in extras:
            step |= extra if draw(st.integers(0, 3)) == 3 else {}
        steps.append(step)
    return draw(st.permutations(steps))


PLAIN = ({"when": "false"}, {"always": True}, {"continue_on_failure": True})
FANNED = (*PLAIN, {"for_each": [1, 2, 3, 4], "parallel": 2})
nested_graphs = st.builds(
    lambda inner, steps: graph_of({"inner": inner}, steps=steps),
    step_lists(*FANNED),
    step_lists(*FANNED, {"command": None, "uses": "inner"}),
)


@given(step_lists(*PLAIN), st.sets(st.sampled_from("abcdef")), st.randoms())
def test_in_any_order_a_step_runs_once_unless_its_branch_failed_or_was_not_taken(steps, failing, random):
    run = Played(graph_of(steps=steps)).play(lambda task: FAILED if task.key in failing else DONE, random.choice)

    blocked, untaken, ran = set(), set(), []
    for step in sorted(steps, key=lambda step: step["id"]):
        id, needs, always = step["id"], set(step["needs"]), step.get("always")
        blocked |= {id} if needs & blocked else set()
        if needs & blocked and not always:
            assert run.results[id].reason is Reason.UPSTREAM
        elif "when" in step or (needs and needs <= untaken and not always):
            untaken.add(id)
            assert run.results[id].reason is Reason.NOT_TAKEN
        else:
            ran.append(id)
            blocked |= {id} if id in failing and "continue_on_failure" not in step else set()
    assert sorted(run.keys) == ran
    assert run.result.status == (Status.FAILED if blocked else Status.COMPLETED)


@settings(max_examples=80)
@given(nested_graphs, st.randoms(use_true_random=True))
def test_a_run_that_is_told_its_record_again_at_any_point_takes_the_same_way(graph, random):
    seed = random.random()

    def played(between):
        random.seed(seed)
        return Played(graph).play(
            lambda task: FAILED if random.random() < 0.2 else DONE,
            lambda running: random.choice(sorted(running, key=lambda task: task.key)),
            between,
        )

    straight, interrupted = (
        played(lambda run: None),
        played(lambda run: len(run.results) % 3 or (run.resume(), run.advance())),
    )

    assert sorted(interrupted.keys) == sorted(straight.keys)
    assert interrupted.result == straight.result


@given(nested_graphs, st.sampled_from([Reason.USER, Reason.TIMEOUT, Reason.SHUTDOWN]), st.integers(0, 8), st.booleans())
def test_after_a_stop_only_clean_ups_begin_and_an_unknown_is_never_hidden(graph, cause, after, lost):
    cut, run = [], Played(graph)

    def stop(run):
        if len(run.started) - len(run.running) == after:
            run.flow.stop = cause
            cut.extend(task.key for task in run.running)

    stopped = Result(Status.UNKNOWN, Reason.SURVIVORS) if lost else Result(states.stopped_status(cause), cause)
    run.play(lambda task: stopped if task.key in cut else DONE, between=stop)

    assert all(task.cleans_up and cause is not Reason.SHUTDOWN for task in run.started[after + len(cut) :])
    assert run.result.status == (stopped.status if cut else Status.COMPLETED)


def test_a_stop_that_cut_nothing_short_changes_nothing():
    assert outcome([(step, DONE) for step in graph_of(command="true").steps], Reason.USER).status is Status.COMPLETED


@pytest.mark.parametrize("worse", [Result(Status.FAILED, Reason.BUDGET), Result(Status.UNKNOWN, Reason.SURVIVORS)])
def test_a_spent_budget_or_an_unknown_is_not_handled_even_behind_a_plain_failure(worse):
    steps = [{"id": "a", "command": "x", "for_each": [1, 2], "continue_on_failure": True}, {"id": "b", "command": "x"}]

    run = Played(graph_of(steps=steps)).play(lambda task: FAILED if task.key == "a[0]" else worse)

    assert (run.keys, run.result.reason) == (["a[0]", "a[1]"], worse.reason)


def value_of(expression, output):
    steps = [{"id": "a-1", "command": "x"}, {"id": "b", "command": "x", "env": {"V": f"${{{{ {expression} }}}}"}}]
    run = Played(graph_of(steps=steps)).play(lambda task: printed(output))
    return run.result.error or run.started[1].env["V"]


@pytest.mark.parametrize(
    ("expression", "output", "value"),
    [
        ("steps.a-1.output", "${{ inputs.x }}", "${{ inputs.x }}"),
        ("'${{' + steps.a-1.status", "", "${{completed"),
        ("steps.a-1.data.n > 1 && steps.a-1.data.m == null", '{"n": 1.5, "m": null}', "true"),
        ("steps.a-1.data.filter(n, n > 1).map(n, n + 1)", "[1, 2, 3]", "[3, 4]"),
        ("steps.a-1.data.exists(n, n.ok) && has(steps.a-1.data[0].ok)", '[{"ok": true}]', "true"),
        ("steps.a-1.output.lines()", "a\r\n\nb", '["a", "b"]'),
        ("steps.a-1.output.trim().lowerAscii().split(',')[1]", " A,B ", "b"),
        ("int(steps.a-1.output) + 1", "41", "42"),
        ("steps.a-1.data.text", '{"text": "\\ud800"}', "\ufffd"),
    ],
)
def test_an_expression_reads_an_earlier_step(expression, output, value):
    assert value_of(expression, output) == value


@pytest.mark.parametrize(
    ("expression", "output", "words"),
    [
        ("steps.a-1.data.count", "{}", "there is no 'count'"),
        ("steps.a-1.output + 1", "one", "failed"),
        ("steps.a-1.data.n + 1", '{"n": 99999999999999999999999}', "failed"),
        ("steps.a-1.output", "a\0b", "holds a NUL"),
        ("steps.a-1.output", "x" * (limits.VARIABLE_BYTES + 1), "over 120,000 bytes"),
        ("[steps.a-1.output]" + ".map(x, x + x)" * 60, "x", "too large"),
        ("steps.a-1.data.exists(a, steps.a-1.data.exists(b, false))", json.dumps([0] * 1000), "loops too much"),
        ("[steps.a-1.output]" + ".map(x, [x, x])" * 60, "x" * 100_000, "too large"),
        ("steps.a-1.output.lines().map(x, steps.a-1.output + x)", ("x" * 999 + "\n") * 1000, "too large"),
        ("[1.0 / 0.0]", "", "no number"),
    ],
    ids=range(10),
)
def test_an_expression_that_cannot_be_worked_out_fails_its_step(expression, output, words):
    assert words in value_of(expression, output)


@pytest.mark.parametrize("key", ["when", "for_each"])
def test_a_wrong_value_in_an_error_gives_no_part_of_a_secret_away(key):
    steps = [{"id": "a", "command": "x"}, {"id": "b", "command": "x", key: "steps.a.data"}]

    run = Played(graph_of(steps=steps)).play(lambda task: printed(json.dumps({"x" * 60: SECRET})))

    assert run.result.reason is Reason.EXPRESSION
    assert "plain-words" not in run.result.error


def test_a_fan_out_and_a_run_stop_at_their_limits_and_count_steps_that_are_skipped():
    def fanned(count, shelf=(), **step):
        steps = [{"id": "a", "command": "x"}, {"id": "b", "for_each": "steps.a.output", **step}]
        return Played(graph_of(shelf, steps=steps)).play(lambda task: printed("line\n" * count))

    skipping = {"inner": [{"id": f"s{n}", "command": "x", "needs": ["no"]} for n in range(500)]}
    skipping["inner"].append({"id": "no", "command": "x", "when": "false"})
    too_many = fanned(limits.FAN_OUT, skipping, uses="inner", continue_on_failure=True)

    assert len(fanned(limits.FAN_OUT, command="x").keys) == 1 + limits.FAN_OUT
    assert "got 1,001 items" in fanned(limits.FAN_OUT + 1, command="x").result.error
    assert "the limit is 10,000" in too_many.results["b"].error
    assert len(too_many.results) <= limits.TASKS


@pytest.mark.parametrize(
    ("keys", "after_success", "after_failure"),
    [
        ({"prompt": "P"}, ["P"], ["P"]),
        ({"prompt": "P", "wake_on": "failure"}, [], ["P"]),
        ({"prompt": "P", "wake_on": "success"}, ["P"], []),
        ({"prompt": "P", "wake_on": "never"}, [], []),
        ({"success_prompt": "S", "failure_prompt": "F"}, ["S"], ["F"]),
        ({"prompt": "P", "failure_prompt": "F"}, ["P"], ["F"]),
        ({"failure_prompt": "F"}, [], ["F"]),
    ],
)
def test_a_poll_wakes_the_prompt_for_its_exit_code_and_completes_either_way(keys, after_success, after_failure):
    graph = graph_of(command="true", **keys)
    for exited, expected in ((DONE, after_success), (FAILED, after_failure)):
        run = Played(graph).play(lambda task, exited=exited: exited if task.step.kind == "command" else DONE)

        assert [task.text for task in run.started if task.step.kind == "prompt"] == expected
        assert run.result.status is Status.COMPLETED


def test_every_state_is_reached_from_queued_and_only_finished_ones_are_dead_ends():
    reached = [Status.QUEUED]
    for status in reached:
        reached += states.MOVES.get(status, set()) - set(reached)

    assert set(reached) == set(Status)
    assert {"completed", "failed", "cancelled", "timed_out", "skipped", "unknown"} == states.FINAL


def test_no_move_repeats_a_run_or_calls_it_stopped_without_a_stop():
    assert states.sources(Status.QUEUED) == []
    assert states.sources(Status.STARTING) == states.sources(Status.SKIPPED) == [Status.QUEUED]
    assert states.sources(Status.TIMED_OUT) == [Status.CANCELLING]
    assert not {Status.STARTING, Status.RUNNING} & set(states.sources(Status.CANCELLED))
    assert states.MOVES[Status.CANCELLING] <= states.FINAL
