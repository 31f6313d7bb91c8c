import json

import pytest
from agents.pi_files import editing, editing_models, extension
from commands.children import ending
from folders import write

from rota.core.errors import Invalid
from rota.runners.runtime import Runtime
from rota.settings import Settings


def test_models_are_listed_with_the_default_their_prices_and_their_thinking_levels(rota):
    with editing_models(rota) as models:
        models.append({"id": "deep", "reasoning": True, "thinkingLevelMap": {"off": None, "xhigh": "xhigh"}})

    listed = {model["id"]: (model["default"], model["input_price"], model["thinking"]) for model in rota.json("models")}

    assert listed == {
        "scripted/basic": (True, 3, ["off"]),
        "scripted/basic-thinker": (False, 3, ["off", "minimal", "low", "medium", "high"]),
        "scripted/unpriced": (False, None, ["off"]),
        "scripted/deep": (False, None, ["minimal", "low", "medium", "high", "xhigh"]),
    }
    assert "scripted/basic (default)" in rota.cli("models").stdout


def test_a_pin_is_used_and_recorded_and_leaves_pis_own_settings_alone(rota, model):
    settings = (rota.pi_folder / "settings.json").read_bytes()
    rota.add("deep", prompt="Think.", model="scripted/basic-thinker", thinking="high")

    run = rota.run("deep")

    assert (run["model"], run["thinking"]) == ("scripted/basic-thinker", "high")
    assert (model.requests[0].model, model.requests[0].body["reasoning_effort"]) == ("basic-thinker", "high")
    assert (rota.pi_folder / "settings.json").read_bytes() == settings
    assert not list(rota.pi_folder.rglob("*.jsonl"))


def test_a_pin_with_no_level_thinks_as_it_would_in_pi(rota):
    rota.add("job", prompt="Think.", model="scripted/basic-thinker")
    assert rota.run("job")["thinking"] == "medium"

    for change, level in [
        ({"defaultThinkingLevel": "low"}, "low"),
        ({"modelThinkingLevels": {"scripted/basic-thinker": "high"}}, "high"),
    ]:
        with editing(rota, "settings.json") as settings:
            settings |= change
        assert rota.run("job")["thinking"] == level


def test_a_model_or_level_that_is_not_exactly_available_is_refused_on_save(rota):
    for keys, words in [
        ({"model": "scripted/basic-think"}, "Did you mean scripted/basic-thinker"),
        ({"model": "basic"}, "not available"),
        ({"model": "nobody/basic"}, "not available"),
        ({"thinking": "high"}, "scripted/basic does not support 'high'"),
        ({"model": "scripted/basic-thinker", "thinking": "xhigh"}, "does not support 'xhigh'"),
    ]:
        with pytest.raises(Invalid, match=words):
            rota.add("pinned", prompt="Work.", **keys)


def test_a_model_or_level_that_has_gone_fails_the_run_and_no_other_is_used(rota, model):
    cases = {
        "pinned": ({"model": "scripted/basic"}, "'scripted/basic' is not available"),
        "default": ({}, "default model, scripted/basic, is not available"),
        "level": ({"model": "scripted/basic-thinker", "thinking": "high"}, "does not support 'high'"),
    }
    for name, (keys, _) in cases.items():
        rota.add(name, prompt="Work.", **keys)
    models = {"first": "scripted/basic-thinker", "second": "scripted/basic"}
    rota.add("both", steps=[{"id": id, "prompt": "Work.", "model": name} for id, name in models.items()])
    with editing_models(rota) as models:
        del models[0]
        models[0]["reasoning"] = False

    assert "'scripted/basic' is not available" in rota.api.why("both")["reasons"][1]
    for name, (_, words) in cases.items():
        run = rota.run(name)
        assert ending(run) == ("failed", "model_unavailable")
        assert words in run["error"]
    assert model.requests == []


def test_with_no_model_every_door_says_how_to_log_in(rota):
    rota.add("earlier", prompt="Work.")
    for name in ("models.json", "settings.json"):
        (rota.pi_folder / name).unlink()

    for said in (
        rota.cli("models", code=1).stderr,
        rota.cli("add", "new", "--prompt", "Work.", code=1).stderr,
        rota.run("earlier")["error"],
    ):
        assert "rota login PROVIDER" in said


def test_pis_settings_are_read_as_pi_reads_them_or_the_run_names_the_broken_file(rota):
    rota.add("job", prompt="Work.")
    with editing(rota, "settings.json") as settings:
        settings["defaultModel"] = "unpriced"
    file = rota.pi_folder / "settings.json"

    file.write_text("\ufeff" + json.dumps(settings, indent=2), newline="\r\n")
    assert rota.run("job")["model"] == "scripted/unpriced"

    file.write_text("{broken")
    run = rota.run("job")
    assert ending(run) == ("failed", "start_failed")
    assert str(file) in run["error"]


def test_an_extension_named_in_the_settings_provides_models_but_cannot_replace_a_lower_tiers_tool(stopped, model):
    cost = {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}
    entry = {"id": "one", "name": "One", "input": ["text"], "cost": cost, "contextWindow": 99999, "maxTokens": 999}
    provider = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "none", "models": [entry]}
    provide = f'pi.registerProvider("extra", {json.dumps(provider)});'
    file = extension(stopped.folder / "provider.ts", provide)
    rota = stopped.start(model_extensions=json.dumps([str(file)]))
    rota.add("job", prompt="Work.", model="extra/one")

    assert "extra/one" in [model["id"] for model in rota.api.models()]
    run = rota.run("job")
    assert (run["status"], run["model"], run["usage"]["cost_micros"]) == ("completed", "extra/one", 120)

    tool = '{name: "read", description: "x", parameters: {type: "object", properties: {}}, execute: async () => ({})}'
    extension(file, f"{provide} pi.registerTool({tool});")
    run = rota.run("job")
    assert (ending(run), len(model.requests)) == (("failed", "start_failed"), 1)
    assert "replaces Pi's read tool" in run["error"]


def test_the_settings_can_name_an_existing_node_and_pi(stopped):
    own = Runtime(Settings())
    node = write(stopped.folder / "node", f'#!/bin/sh\necho "$1" > {stopped.folder}/ran\nexec {own.node} "$@"\n')
    node.chmod(0o755)
    script = write(stopped.folder / "other/cli.js", f"import({json.dumps(str(own.pi))});")
    write(script.with_name("package.json"), '{"version": "1.12.0-beta.1"}')
    rota = stopped.start(node=node, pi=script)
    rota.add("job", prompt="Work.")

    assert rota.run("job")["status"] == "completed"
    assert (rota.folder / "ran").read_text().strip() == str(script)


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ('{"version": "0.73.1"}', "is not Pi 1.11.0 or later"),
        ('{"version": "next"}', "is not Pi 1.11.0 or later"),
        ("{broken", "is not Pi 1.11.0 or later"),
        (None, "Check `node` and `pi`"),
    ],
)
def test_a_named_pi_that_is_old_or_missing_is_refused_with_the_cause(stopped, manifest, words):
    script = stopped.folder / "old/cli.js"
    if manifest:
        write(script, "")
        write(script.with_name("package.json"), manifest)

    assert words in stopped.cli("setup", code=1, env={"ROTA_PI": str(script)}).stderr
