import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from web.controls import fetched, field, press

from rota.core.errors import Invalid
from rota.web.diagram import Diagram
from rota.web.step_edits import edited
from rota.web.yaml_field import read_yaml


def box(page, id):
    return page.locator(f'.box[data-step="{id}"]')


def row(page, id):
    return page.locator(f'[id="step:{id}"]')


def is_sound(page):
    """No planted element, and nothing wider than a phone."""
    page.set_viewport_size({"width": 375, "height": 800})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 800})
    return fits and page.locator("#planted").count() == 0


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda pair: pair[0] < pair[1]), min_size=1))
def test_boxes_never_overlap_and_every_line_leads_down(pairs):
    diagram = Diagram({str(then): [str(a) for a, b in pairs if b == then] for then in reversed(range(12))})

    assert {(int(first), int(then)) for first, then, _ in diagram.lines} == pairs
    assert all(diagram.boxes[first][1] < diagram.boxes[then][1] for first, then, _ in diagram.lines)
    assert all(0 <= x <= diagram.width - Diagram.BOX_WIDTH for x, _ in diagram.boxes.values())
    for (x, y), (other_x, other_y) in combinations(diagram.boxes.values(), 2):
        assert y != other_y or abs(x - other_x) > Diagram.BOX_WIDTH


def test_connecting_keeps_the_order_that_was_implied_and_the_comments():
    source = "- id: a  # first\n  command: 'true'\n- {id: b, command: x}\n- {id: c, command: y}\n"
    text = edited(source, "connect", {"first": "a", "then": "c"})
    assert [step.get("needs") for step in read_yaml("steps", text).data] == [None, ["a"], ["b", "a"]]
    assert "# first" in text

    text = edited(source, "disconnect", {"first": "a", "then": "b"})
    assert [step.get("needs") for step in read_yaml("steps", text).data] == [None, [], ["b"]]
    for edit, form, words in [
        ("connect", {"first": "c", "then": "a"}, "cycle"),
        ("connect", {"first": "c", "then": "z"}, "two of the steps"),
        ("add_step", {"new_id": "a", "new_kind": "notify", "new_text": "Hi"}, "earlier step"),
        ("add_step", {"new_id": "d", "new_kind": "notify", "new_text": "Hi", "new_after": "z"}, "no step 'z'"),
    ]:
        with pytest.raises(Invalid, match=words):
            edited(source, edit, form)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        (
            "  - id: a\n    prompt: |\n      é😀\n  # then\n  - id: b  # two\n    Needs:\n      - a\n    command: x",
            "  - id: a\n    prompt: |\n      é😀\n  # then\n  - id: b  # two\n    Needs: [a, z]\n    command: x\n"
            "  - id: z\n    notify: Hi\n    needs: [a]\n",
        ),
        (
            '[{"id": "a", "command": "é"},\n {"id": "b", "command": "y",}]  # pasted',
            '[{"id": "a", "command": "é"},\n {"id": "b", "command": "y", needs: [a, z],}, '
            "{id: z, notify: Hi, needs: [a]}]  # pasted\n",
        ),
    ],
)
def test_editing_steps_leaves_the_rest_of_their_text_alone(source, result):
    added = edited(source, "add_step", {"new_id": "z", "new_kind": "notify", "new_text": "Hi", "new_after": "a"})
    assert edited(added, "connect", {"first": "z", "then": "b"}) == result
    assert edited("", "add_step", {"new_id": "z", "new_kind": "notify", "new_text": "Hi"}) == "- id: z\n  notify: Hi\n"


def test_a_workflow_is_started_with_inputs_approved_and_retried(rota, model, page, markup):
    (folder := rota.workspace / ".rota/workflows/pack").mkdir(parents=True)
    (folder / "WORKFLOW.yaml").write_text(
        "name: pack\ndescription: Packs\nsteps:\n- {id: zip, command: echo zipped}\n- {id: sum, command: echo summed}\n"
    )
    rota.api.trust(rota.api.review(rota.api.register_workspace(rota.workspace)["id"]))
    steps = [
        {"id": "say", "command": 'echo "$TAG"', "env": {"TAG": "${{ inputs.tag }}"}},
        {"id": "each", "needs": "say", "for_each": ["a", "b"], "command": "true"},
        {"id": "pack", "needs": "say", "uses": "pack"},
        {"id": "never", "needs": "say", "when": "inputs.count > 5", "command": "true"},
        {"id": "think", "needs": ["each", "pack"], "prompt": "Think it over."},
        {"id": "ask", "needs": "think", "approval": "Ship ${{ inputs.tag }}?"},
        {"id": "ship", "needs": "ask", "command": "echo shipping; test -e ready", "retry": {"times": 1, "delay": "0s"}},
        {"id": "tell", "needs": "ship", "notify": "Shipped."},
    ]
    job = rota.add(markup, steps=steps, inputs={"tag": "string", "count": {"type": "number", "default": 2}})
    page.goto(f"/automations/{job['id']}")
    expect(box(page, "never")).to_contain_text("if inputs.count > 5")
    press(page, "Test and enable")
    field(page, "input:tag").fill(markup)
    field(page, "input:count").fill("many")
    press(page, "Test and enable")
    expect(page.locator('[id="about-input:count"]')).to_contain_text("is not a number")
    assert is_sound(page)
    field(page, "input:count").fill("3")
    press(page, "Test and enable")

    expect(page.locator(".question")).to_have_text(f"Ship {markup}?")
    expect(page.locator("#status")).to_have_text("waiting")
    expect(page.locator("#inputs")).to_contain_text('"count": 3')
    for id, words in {
        "never": "not taken",
        "each": "2 done",
        "think": "$",
        "ask": "waiting",
        "ship": "pending",
    }.items():
        expect(box(page, id)).to_contain_text(words)
    expect(row(page, "each[1]")).to_contain_text("completed")
    expect(page.locator("#log-text.done")).to_contain_text("zipped")
    assert is_sound(page)
    first = rota.runs()[0]["id"]
    rota.api.decide(first, True)
    expect(box(page, "ship")).to_contain_text("try 2")
    expect(page.locator("#log-text")).to_contain_text("shipping")
    expect(row(page, "tell")).to_contain_text("A step before it went wrong")

    box(page, "think").click()
    expect(page.locator("#transcript")).to_contain_text("Think it over.")
    box(page, "say").click()
    expect(page.locator("#step pre")).to_have_text(markup)
    expect(page.locator("#transcript")).to_have_count(0)
    assert is_sound(page)
    assert fetched(page, f"/runs/{first}/log.txt?step=pack") == "zipped\nsummed\n"
    box(page, "pack").click()
    expect(page.locator('[data-line="pack.zip pack.sum"]')).to_have_count(1)

    (rota.workspace / "ready").touch()
    press(page, "Retry unfinished steps")
    expect(page.locator("#status")).to_have_text("completed")
    expect(box(page, "think")).to_contain_text("reused")
    expect(page.locator(".heading")).to_contain_text(f"retries {first}")
    press(page, "Run again")
    expect(field(page, "input:tag")).to_have_value(markup)
    page.goto(f"/automations/{job['id']}")
    expect(box(page, "ship")).to_contain_text("completed")
    assert is_sound(page)


def test_approvals_are_decided_in_the_inbox_and_a_sample_event_is_asked_for(rota, page, markup):
    rota.add("gate", watch="inbox/*", steps=[{"id": "ask", "approval": "Take ${{ event.path }}?"}])
    for button, status, said in [("Approve", "completed", "output"), ("Reject", "failed", "error")]:
        page.goto("/automations")
        press(page, "Run now")
        field(page, "path").fill(markup)
        field(page, "event").fill("{")
        press(page, "Run now")
        expect(page.locator("#about-event")).to_contain_text("JSON object, like")
        field(page, "event").fill("")
        press(page, "Run now")
        expect(page.locator("#event")).to_contain_text("planted")
        for path in ("/", "/runs", "/notices"):
            page.goto(path)
            expect(page.locator(".question")).to_have_text(f"Take {markup}?")
            assert is_sound(page)
        page.get_by_label("Comment").fill(markup)
        press(page, button)
        expect(page.locator("#approvals")).to_have_count(0)
        run = rota.api.wait(rota.runs()[0]["id"])
        assert (run["status"], run["steps"][0][said].endswith(markup)) == (status, True)


def test_a_thousand_steps_are_a_map_and_a_table_in_pages(rota, http):
    steps = [{"id": f"s{n}", "command": "true", "when": "false"} for n in range(1000)]
    rota.add("long", steps=[*steps[:700], {"id": "bad", "command": "exit 3"}, *steps[701:]])
    path = f"/runs/{rota.run('long')['id']}"

    def rows(**query):
        return re.findall(r'<tr id="step:(\w+)"', http.get(path, params=query).text)

    assert http.get(path).text.count("data-step=") == http.get("/automations/long").text.count("data-step=") == 1000
    assert rows() == [f"s{n}" for n in range(100)]
    assert (rows(state="failed"), rows(step="s650")[0], rows(rows=5000)[-1]) == (["bad"], "s600", "s999")
    assert re.findall(r'data-line="(.+?)"', http.get(f"{path}?step=bad").text) == ["s699 bad", "bad s701"]


def test_the_editor_draws_adds_and_connects_steps(rota, page):
    rota.api.register_workspace(rota.workspace)
    page.goto("/automations/new")
    field(page, "name").fill("flow")
    page.locator("[name=kind][value=steps]").check()
    page.locator("[name=when][value=webhook]").check()
    field(page, "steps").fill("- {id: a, command: 'true'}\n- {id: b, command: 'true'}\n")
    expect(page.locator('[data-line="a b"]')).to_have_count(1)
    for text, words in [("- id: [", "not valid YAML"), ("- id: a\n  command: x\n  needs: a", "Line 3: needs: makes a")]:
        field(page, "steps").fill(text)
        expect(page.locator("#sketch-problem")).to_contain_text(words)
        expect(box(page, "b")).to_be_visible()
        press(page, "Save")
        expect(page.locator("#about-steps .problem")).to_contain_text(words)
        field(page, "steps").fill("- {id: a, command: 'true'}\n- {id: b, command: 'true'}\n")
        expect(box(page, "b")).to_be_visible()
    for name, text in {"new_id": "c", "new_after": "a", "new_text": "echo 'a: b'"}.items():
        page.locator(f"[name={name}]").fill(text)
    page.keyboard.press("Enter")
    box(page, "c").click()
    box(page, "b").click()
    press(page, "Connect")
    expect(page.locator('[data-line="c b"]')).to_have_count(1)
    assert is_sound(page)
    page.get_by_label("Keep it in the project").check()
    press(page, "YAML")
    expect(page.locator("#yaml ~ #sketch .box")).to_have_count(3)
    press(page, "Save")

    expect(page.locator("#webhook")).to_be_visible()
    made = rota.show("flow")
    assert [step["needs"] for step in made["graph"]] == [[], ["a", "c"], ["a"]]
    assert (made["source"], made["held"]) == (".rota/flow.yaml", None)
    assert made["steps"][2]["command"] == "echo 'a: b'"
    copy = page.locator("#webhook [data-copy]")
    expect(copy).to_have_attribute("data-copy", made["webhook_url"])
    assert is_sound(page)
    press(page, "Replace")
    press(page, "Yes, replace")
    expect(copy).not_to_have_attribute("data-copy", made["webhook_url"])
    expect(copy).to_have_attribute("data-copy", rota.show("flow")["webhook_url"])


def test_saving_the_new_kinds_and_triggers_untouched_changes_nothing(rota, page):
    (folder := rota.workspace / ".rota/tasks/greet").mkdir(parents=True)
    (folder / "TASK.md").write_text("---\nname: greet\ndescription: Greets\ninputs: {n: number}\n---\nSay hello.\n")
    rota.api.trust(rota.api.review(rota.api.register_workspace(rota.workspace)["id"]))
    for name, keys in {
        "list": {"steps": [{"id": "a", "for_each": [1, True], "command": "true"}], "watch": ["a/*", "b/*"]},
        "task": {"uses": "greet", "with": {"n": 3}, "after": "list", "after_on": "any", "env": {"A": "1"}},
        "tool": {"tool": "convert_audio_to_mp3", "with": {"mode": "batch"}},
        "hook": {"command": "true", "webhook": True, "inputs": {"n": {"type": "number", "default": 1}}},
    }.items():
        rota.add(name, **keys)
        page.goto(f"/automations/{name}/edit")
        expect(page.locator("#rest")).to_have_count(0)
        press(page, "Save")
        expect(page.locator("#definition")).to_be_visible()
        assert rota.show(name)["revision"] == 1
