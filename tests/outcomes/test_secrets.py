import json

SECRET = "plain old words"  # of no known shape


def store(rota, name="PHRASE", value=SECRET):
    rota.cli("secret", "set", name, input=value + "\r\n")


def files_holding(rota, text):
    return [file for file in rota.home.root.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_only_an_automation_that_names_a_secret_gets_it(rota):
    store(rota)
    rota.add("named", command='printf %s "$PHRASE" > named', check='test -n "$PHRASE"', secrets=["PHRASE"])
    rota.add("other", command='printf %s "$PHRASE" > other')

    assert rota.restart().run("named")["status"] == rota.run("other")["status"] == "completed"

    assert (rota.workspace / "named").read_text() == SECRET
    assert (rota.workspace / "other").read_text() == ""
    assert rota.json("secret", "list")[0]["used_by"] == ["named"]
    assert (
        SECRET not in rota.cli("export").stdout + rota.cli("show", "named").stdout + rota.cli("secret", "list").stdout
    )
    assert files_holding(rota, SECRET) == []


def test_a_secret_is_redacted_on_every_way_out_even_when_split_across_writes(rota, model, hook):
    store(rota)
    rota.api.set_destination("chat", hook.url)
    split = 'printf "a b c d e f %s" "${PHRASE:0:9}"; sleep 0.05; echo "${PHRASE:9}"; echo "$PHRASE" >&2'
    rota.add("leak", command=split, prompt="Look.", tier="mutate", secrets=["PHRASE"], deliver=["chat"])
    model.call("bash", command='echo "it is $PHRASE"')
    model.answer(["a b c d e f plain o", "ld words"])

    run = rota.run("leak")

    assert model.requests[1].tool_results == ["it is [redacted]\n"]
    assert run["output"] == "a b c d e f [redacted]"
    ways_out = [
        [request.body for request in model.requests],
        run,
        rota.log(run),
        rota.api.transcript(run["id"]),
        rota.api.notices(),
        hook.wait_for(1)[0]["message"],
    ]
    for way in ways_out:
        assert "[redacted]" in json.dumps(way)
        assert "plain old" not in json.dumps(way)
    assert files_holding(rota, SECRET) == []


def test_a_secret_in_a_file_is_hidden_from_an_agent_that_was_not_given_it(rota, model):
    store(rota, value="the first long line\nthe second long line")
    (rota.workspace / "notes").write_text("the first long line\nthe second long line\n")
    rota.add("reader", prompt="Read.")
    model.call("grep", pattern="second")
    model.call(
        "report",
        status="ok",
        summary="the first long line",
        data=["the first long line"],
        remember="the first long line",
    )

    run = rota.run("reader")

    assert model.requests[1].tool_results == ["notes:2: [redacted]"]
    assert (run["summary"], run["data"], rota.api.memory("reader")) == ("[redacted]", ["[redacted]"], "[redacted]")


def test_a_secret_does_not_pass_to_the_next_run_or_to_the_provider(rota, model):
    models = json.loads((rota.pi_folder / "models.json").read_text())
    models["providers"]["scripted"]["apiKey"] = '!echo "key:$PHRASE" | tee -a "$HOME/keys-used"'
    (rota.pi_folder / "models.json").write_text(json.dumps(models))
    store(rota)
    rota.add("named", prompt="Go.", tier="mutate", secrets=["PHRASE"])
    rota.add("other", prompt="Go.", tier="mutate")

    for name in ("named", "other"):
        model.call("bash", command=f'printf %s "$PHRASE" > {name}')
        rota.run(name)

    assert (rota.workspace / "named").read_text() == SECRET
    assert (rota.workspace / "other").read_text() == ""
    assert set((rota.user_home / "keys-used").read_text().split("\n")) == {"key:", ""}


def test_a_value_is_stored_without_the_blanks_that_came_with_it(rota):
    given = {"TOKEN": "\ufeff a token\xa0\r\n \r\n", "KEY": "  first\r\nsecond\rthird\r\n\r\n"}
    for name, value in given.items():
        rota.cli("secret", "set", name, input=value)
    rota.cli("secret", "set", "EXACT", "--exact", input=" as it is\r\n")
    rota.add("job", command='printf "%s|" "$TOKEN" "$KEY" "$EXACT" > got', secrets=[*given, "EXACT"])

    rota.run("job")

    assert (rota.workspace / "got").read_bytes() == b"a token|  first\nsecond\nthird| as it is\r\n|"


def test_bad_names_values_and_removals_are_refused(rota):
    store(rota)
    rota.add("job", command="true", secrets=["PHRASE"])

    assert "not a variable's name" in rota.cli("secret", "set", "my-key", input=SECRET, code=1).stderr
    assert "4 to 16,000 characters" in rota.cli("secret", "set", "SHORT", input="ab", code=1).stderr
    assert "Did you mean 'PHRASE'" in rota.cli("add", "x", "--command", "true", "--secrets", "phrase", code=1).stderr
    assert "in: job" in rota.cli("secret", "rm", "PHRASE", code=1).stderr
    rota.edit("job", secrets=None)
    rota.cli("secret", "rm", "PHRASE")
    assert rota.json("secret", "list") == []


def test_without_its_key_a_secret_fails_the_run_and_says_why(rota):
    store(rota)
    rota.add("job", command="touch ran", secrets=["PHRASE"])
    rota.home.secret_key.unlink()

    run = rota.restart().run("job")

    assert (run["status"], run["reason"]) == ("failed", "secret_unavailable")
    assert "secret.key does not open" in run["error"]
    assert not (rota.workspace / "ran").exists()


def test_a_damaged_key_is_named_and_left_alone_and_the_right_one_works_at_once(rota):
    store(rota)
    rota.add("job", command='test -n "$PHRASE"', secrets=["PHRASE"])
    key = rota.home.secret_key.read_bytes()
    rota.home.secret_key.write_bytes(key[:10])

    assert rota.restart().run("job")["reason"] == "secret_unavailable"
    assert "secret.key is damaged" in rota.cli("secret", "set", "OTHER", input=SECRET, code=1).stderr
    assert rota.home.secret_key.read_bytes() == key[:10]
    rota.home.secret_key.write_bytes(key)
    assert rota.run("job")["status"] == "completed"
