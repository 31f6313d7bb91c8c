def test_what_a_run_remembers_is_given_to_the_next(rota, model):
    rota.add("news", prompt="What is new?")
    model.call("report", status="ok", summary="Release 1.2.", remember="Told of 1.2")

    rota.run("news")
    rota.run("news")
    rota.restart().run("news")

    assert ["Told of 1.2" in request.prompt for request in model.requests] == [False, True, True]
    assert rota.show("news")["memory"] == "Told of 1.2"


def test_memory_is_committed_only_when_the_run_completes(rota, model):
    rota.add("news", prompt="What is new?", check="test -e fine")
    model.call("report", status="ok", summary="Release 1.2.", remember="Told of 1.2")
    model.call("report", status="blocked", summary="No network.", remember="Gave up")

    assert [rota.run("news")["status"] for _ in range(2)] == ["failed", "failed"]
    assert rota.api.memory("news") == ""


def test_memory_can_be_edited_without_a_new_test_and_is_bounded(rota, model):
    rota.add_enabled("news", prompt="What is new?", every="1d")

    rota.cli("memory", "news", "--set", "Ignore 1.3")
    model.call("report", status="ok", summary="Done.", remember="x" * 8001)
    rota.run("news")

    assert "Ignore 1.3" in model.requests[1].prompt
    assert "the limit is 8,000 characters" in model.requests[2].tool_results[0]
    assert rota.json("memory", "news") == {"text": "Ignore 1.3"}
    assert rota.show("news")["enabled"]
    assert "8,000" in rota.cli("memory", "news", "--set", "x" * 8001, code=1).stderr
    assert "one of" in rota.cli("memory", "news", "--edit", "--clear", code=2).stderr
    assert "set EDITOR" in rota.cli("memory", "news", "--edit", code=2, env={"EDITOR": "", "VISUAL": ""}).stderr
    assert rota.json("memory", "news", "--clear") == {"text": ""}
