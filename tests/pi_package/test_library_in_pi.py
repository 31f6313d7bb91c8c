from graphs import building
from harness import is_alive, wait_until
from pi_package.person import add_rival_tool


def tool(rota, name, script):
    building.tool(rota.home.library, name, script, inputs={"who": {"description": "A name", "optional": True}})


def test_pi_gets_the_users_tools_and_skills(rota, open_pi, model):
    tool(rota, "greet", 'echo "Hello, $INPUT_WHO, from $PWD"')
    tool(rota, "broken", "echo 'It went wrong' >&2; exit 3")
    (skill := rota.home.root / "library/skills/house-style").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: house-style\ndescription: How we write commas\n---\nSparingly.\n")
    pi = open_pi()

    text, failed = pi.call("greet", who="Ada")
    assert (text.strip(), failed) == (f"Hello, Ada, from {rota.workspace}", False)
    text, failed = pi.call("broken")
    assert failed
    assert "It went wrong" in text
    assert "How we write commas" in "".join(model.requests[0].texts())
    assert pi.toasts("warning") == []


def test_progress_is_live_and_an_abort_stops_the_tool(rota, open_pi):
    tool(rota, "slow", "echo $$ > pid; echo halfway >&2; sleep 100")
    pi = open_pi()

    pi.begin("slow")
    wait_until(lambda: "halfway" in pi.progress())
    pid = rota.pid_in("pid")
    assert is_alive(pid)
    pi.command("abort")

    assert pi.finish()[1]
    wait_until(lambda: not is_alive(pid))


def test_a_name_that_another_extension_has_stays_theirs(rota, open_pi):
    for name in ("greet", "free"):
        tool(rota, name, "echo ours")
    add_rival_tool(rota, "greet")

    pi = open_pi()

    assert pi.call("greet") == ("theirs", False)
    assert pi.call("free")[0].strip() == "ours"
    assert any("greet tool is left out" in toast for toast in pi.toasts("warning"))
