"""Runs the commands that the manual gives in sentences and tables, and each that the reference lists."""

import json
import os
import re
import shlex
import subprocess
import sys

import anyio
import asyncssh
import harness
import httpx
import pytest
import yaml
from fleets import free_port
from folders import git, write
from harness import ROTA, Rota, wait_until
from manual.pages import CHECKOUT
from manual.reader import serving
from manual.sentences import as_written, typed
from people import add_user
from programs import needs
from receivers import Webhook
from terminals import Terminal

from rota.client.people import PeopleClient
from rota.runners.runtime import Runtime
from rota.settings import Settings
from rota.testing import Call, Reply

ID = r"c_[0-9a-f]{14}"


def editor(rota, change):
    """The variables of a person whose editor does this to the file."""
    script = write(rota.folder / "editor", f'#!/bin/sh\nsed "{change}" "$1" > "$1.new"; mv "$1.new" "$1"\n')
    script.chmod(0o755)
    return {"EDITOR": str(script)}


def agree(rota, words):
    """A command that asks first, as it does only on a terminal."""
    with Terminal(rota, [ROTA, *words[1:]]) as terminal:
        terminal.after("[y/N]", "y\r")
        assert terminal.exit_code() == 0, terminal.drawn


def test_an_automation_from_its_making_to_its_removal(rota):
    job = {"NAME": "job"}
    typed(rota, "rota add NAME --command TEXT --every 1h", "Created job.*untested", TEXT="echo one", **job)
    typed(rota, "rota enable NAME", "has not completed a test", code=1, **job)
    typed(rota, "rota run NAME", "completed.*\none", **job)
    typed(rota, "rota enable NAME", "State +enabled", **job)
    typed(rota, "rota why NAME", "It will run", **job)
    typed(rota, "rota pause NAME", "paused", **job)
    typed(rota, "rota edit NAME", "Updated job", env=editor(rota, "s/echo one/echo two/"), **job)
    typed(rota, "rota enable NAME --test", "\ntwo.*State +enabled", **job)
    typed(rota, "rota show NAME", "echo two", **job)
    assert [each["enabled"] for each in json.loads(typed(rota, "rota list --json", ".+")[0])] == [True]
    typed(rota, "rota list", "job +enabled")

    exported = typed(rota, "rota export NAME", ".+", **job)[0]
    assert yaml.safe_load(typed(rota, "rota export", ".+")[0]) == yaml.safe_load(exported)
    other = "name: deploy\nwebhook: true\ninputs: {tag: string}\nenv: {TAG: '${{ inputs.tag }}'}\ncommand: echo $TAG\n"
    typed(rota, "rota apply FILE", "job.*deploy", FILE=write(rota.folder / "two.yaml", f"{exported}---\n{other}"))
    typed(rota, "rota run NAME --input K=V", "completed.*\nv1.2", NAME="deploy", K="tag", V="v1.2")
    old = typed(rota, "rota webhook deploy", r"http://\S+")[0]
    assert typed(rota, "rota webhook NAME --replace", r"http://\S+", NAME="deploy")[0] != old
    assert httpx.post(old, json={}).status_code == 401

    typed(rota, "rota rm NAME", "job", **job)
    assert [each["name"] for each in rota.json("list")] == ["deploy"]
    assert "wake_on" in json.loads(typed(rota, "rota schema", ".+")[0])["properties"]


def test_runs_are_answered_stopped_tried_again_and_marked(rota):
    rota.add("ship", steps=[{"id": "ask", "approval": "Ship?"}, {"id": "go", "command": "echo shipped"}])
    typed(rota, "rota approve RUN", "shipped", RUN=(shipped := rota.run("ship")["id"]))
    typed(rota, "rota logs RUN --step ID", "shipped", RUN=shipped, ID="go")
    rejected = rota.run("ship")["id"]
    typed(rota, "rota reject RUN -m WHY", r"failed \(rejected\).*Not today", RUN=rejected, WHY="Not today")

    rota.add("slow", command="[ -e pid ] && echo again || { echo $$ > pid; sleep 600; }")
    run = rota.api.start("slow")["id"]
    rota.pid_in("pid")
    typed(rota, "rota cancel RUN", "cancelled", RUN=run)
    typed(rota, "rota retry RUN", "again", RUN=run)

    rota.add("bad", command="exit 3")
    first, second = rota.run("bad")["id"], rota.run("bad")["id"]
    typed(rota, "rota runs --needs-attention", f"{second}.*{first}")
    typed(rota, "rota seen RUN", "Marked 1 run", RUN=first)
    assert first not in typed(rota, "rota runs --needs-attention", f"{second}.*")[0]
    typed(rota, "rota seen --all", "Marked 1 run")
    assert rota.json("runs", "--needs-attention") == []


@needs("git")
def test_an_agents_run_is_read_and_continued(stopped, model):
    write(stopped.user_home / ".bash_profile", f"PATH=$PATH:{os.path.dirname(sys.executable)}")
    rota = stopped.start()
    write(rota.workspace / "verify.py", "exit(1)")
    for words in ("init", "add .", "commit -m Start"):
        git(rota.workspace, *words.split())
    typed(rota, "rota models", r"scripted/basic \(default\) +\$3 / \$15")
    steps, check = [{"id": "mend", "prompt": "Mend."}], shlex.join(as_written("python verify.py"))
    rota.add("todos", steps=steps, check=check, tier="suggest", worktree=True)
    model.queue(Reply(calls=[Call("write", path="verify.py", content="# Mended.\n")]), Reply("One is left."))
    run = {"RUN": rota.run("todos")["id"]}

    typed(rota, "rota result RUN", r"completed \(check_edited\).*One is left", **run)
    typed(rota, "rota result todos", run["RUN"])
    typed(rota, "rota logs RUN", "write.*verify.py", **run)
    typed(rota, "rota logs RUN -f", "write.*One is left", **run)
    typed(rota, "rota diff RUN", r"\+# Mended", **run)
    typed(rota, "rota stats", r"\$0.0012")
    rota.cli("memory", "todos", "--set", "Skip vendor.")
    typed(rota, "rota memory NAME", "Skip vendor", NAME="todos")
    for argv in (as_written("rota open RUN", **run), as_written("rota open RUN --step ID", ID="mend", **run)):
        with Terminal(rota, [ROTA, *argv[1:]]) as terminal:
            terminal.after("One is left.")
    typed(rota, "rota edit NAME --tier read_only", "todos", NAME="todos")
    assert "suggest" not in rota.cli("export", "todos").stdout


def test_secrets_destinations_and_notices(rota):
    typed(rota, "rota secret set NAME", "KEY", input="not a real one", NAME="KEY")
    typed(rota, "rota secret list", "KEY")
    typed(rota, "rota secret rm NAME", "KEY", NAME="KEY")
    assert rota.json("secret", "list") == []

    with Webhook() as chat:
        typed(rota, "rota destination add NAME [URL]", "chat", NAME="chat", URL=chat.url)
        typed(rota, "rota destination list", "chat +JSON")
        rota.add("news", command="echo Two bugs.", deliver="chat")
        run = rota.run("news")["id"]
        typed(rota, "rota inbox", "Two bugs")
        wait_until(lambda: rota.api.notices()["items"][0]["deliveries"][0]["delivered_at"])
        typed(rota, "rota resend RUN", "chat", RUN=run)
        assert ["Two bugs." in each["message"] for each in chat.wait_for(2)] == [True, True]
    rota.cli("rm", "news")
    typed(rota, "rota destination rm NAME", "chat", NAME="chat")
    assert rota.json("destination", "list") == []


@needs("git")
def test_the_library_and_a_project(rota):
    tool = {"NAME": "greet"}
    typed(rota, "rota library new KIND NAME", "greet", KIND="tool", **tool)
    typed(rota, "rota library list", "greet +tool +global")
    typed(rota, "rota library copy NAME", "greet", **tool)
    typed(rota, "rota library edit NAME [FILE]", "greet", env=editor(rota, "s/^description.*/description: Hi/"), **tool)
    typed(rota, "rota library show NAME", "user.*Hi", **tool)
    typed(rota, "rota library check [NAME]", "1 item checked; none with problems", **tool)
    agree(rota, as_written("rota library rm NAME", **tool))
    typed(rota, "rota library show NAME", "Scope +global", **tool)

    pack = rota.folder / "acme/kit"

    def publish(version):
        steps = [{"id": "say", "command": f"echo {version} $WORD", "env": {"WORD": "${{ inputs.word }}"}}]
        workflow = {"description": "Echoes.", "inputs": {"word": "string"}, "steps": steps}
        write(pack / "workflows/echo/WORKFLOW.yaml", yaml.safe_dump(workflow))
        for words in ("init", "add .", "commit -m Work"):
            git(pack, *words.split())

    publish("first")
    agree(rota, as_written("rota library install GIT_URL", GIT_URL=pack.as_uri()))
    publish("second")
    agree(rota, as_written("rota library update PACK", PACK="acme/kit"))
    typed(rota, "rota task run NAME --input K=V", "second hello", NAME="echo", K="word", V="hello")
    typed(rota, "rota library packs", f"acme/kit.*{git(pack, 'rev-parse', 'HEAD')[:7]}")
    typed(rota, "rota library uninstall PACK", "acme/kit", PACK="acme/kit")
    assert rota.json("library", "packs") == []

    write(rota.workspace / ".rota/lint.yaml", "name: lint\ncommand: echo clean\n")
    typed(rota, "rota trust [DIR]", "echo clean.*lint +untested", DIR=rota.workspace)
    write(rota.workspace / ".rota/lint.yaml", "command: echo changed\n")
    agree(rota, as_written("rota trust"))
    assert not rota.show("lint")["held"]


def test_people_and_their_accounts(rota):
    alice, her = add_user(rota, "alice"), {"NAME": "alice"}
    typed(rota, "rota user list", "alice +member")
    typed(rota, "rota user invite NAME", r"http://\S+invit", **her)
    typed(alice, "rota account show", "alice.*member")
    typed(rota, "rota account password", "Set the password of owner", input="correct horse battery\n")
    token = typed(alice, "rota account token add LABEL", r"\S{30,}", LABEL="laptop")[0]
    id = typed(alice, "rota account token list", rf"({ID})[^\n]*laptop")[1]
    typed(alice, "rota account token revoke ID", "Revoked the token laptop", ID=id)
    alice.cli("list", env={"ROTA_TOKEN": token}, code=1)

    assert typed(rota, "rota token", r"\S+")[0] == rota.token
    with httpx.Client(follow_redirects=True) as browser:
        browser.get(typed(rota, "rota token --link", r"http://\S+")[0])
        assert browser.get(f"{rota.url}/runs").status_code == 200
        session = typed(rota, "rota account session list", ID)[0]
        typed(rota, "rota account session end ID", "Ended the session", ID=session)
        assert browser.get(f"{rota.url}/runs").status_code == 401

    typed(rota, "rota share FOLDER USER", "alice", FOLDER=rota.workspace, USER="alice")
    typed(rota, "rota unshare FOLDER USER", "shared with nobody", FOLDER=rota.workspace, USER="alice")
    assert len(alice.api.workspaces()) == 1
    alice.cli("library", "new", "skill", "neat")
    typed(alice, "rota library submit NAME", "neat", NAME="neat")
    typed(alice, "rota library withdraw NAME", "neat", NAME="neat")
    assert rota.json("library", "queue") == []
    typed(alice, "rota library submit NAME", "neat", NAME="neat")
    typed(rota, "rota library reject NAME -m Thin.", "is rejected", NAME="alice/neat")
    typed(rota, "rota user disable NAME", "Disabled alice", **her)
    alice.cli("list", code=1)
    typed(rota, "rota user enable NAME", "alice", **her)
    assert [user["disabled"] for user in PeopleClient(rota.api).users()] == [False, False]
    rota.cli("user", "disable", "alice")
    agree(rota, as_written("rota user rm NAME", **her))
    assert [user["name"] for user in PeopleClient(rota.api).users()] == ["owner"]


def test_another_machine(rota, model, cache_dir, forker, tmp_path_factory):
    box = Rota(tmp_path_factory.mktemp("box").resolve(), model, cache_dir, forker).start()
    try:
        typed(rota, "rota machine add NAME URL", "box", input=box.token, NAME="box", URL=box.url)
        typed(rota, "rota --machine box backup", str(box.home.root))
        write(box.workspace / ".rota/lint.yaml", "name: lint\ncommand: echo clean\n")
        argv = as_written("rota --machine box --folder /srv/app trust")
        agree(rota, [word.replace("/srv/app", str(box.workspace)) for word in argv])
        assert not box.show("lint")["held"]
        typed(rota, "rota machine token box", "box", input=add_user(box, "alice").token)
        typed(rota, "rota --machine NAME account show", "alice", NAME="box")
        typed(rota, "rota machine rm NAME", "box", NAME="box")
        assert rota.json("machine", "list") == []
    finally:
        box.stop()


def test_the_daemon_and_its_machine(stopped):
    rota = stopped
    typed(rota, "rota setup", "Pi")
    typed(rota, "rota status", "not running", code=1)
    with serving(rota, shlex.join(as_written("rota up"))) as greeting:
        assert greeting.startswith("Rota is up")
        typed(rota, "rota status", "http://127.0.0.1")
        typed(rota, "rota doctor", "runtime +ok.*store +ok")
        typed(rota, "rota settings set KEY VALUE", "fetch_allow", KEY="fetch_allow", VALUE="10.1.0.0/16")
        typed(rota, "rota settings", "fetch_allow +10.1.0.0/16")
        typed(rota, "rota settings unset KEY", "fetch_allow", KEY="fetch_allow")
        typed(rota, "rota settings", "fetch_allow +not set")
        typed(rota, "rota prune --older-than 30d", "Removed 0 runs")
        typed(rota, "rota down", "Rota is down")
    typed(rota, "rota status", "not running", code=1)


def test_pi_itself(stopped):
    rota, runtime = stopped, Runtime(Settings())

    def pi(words, input=""):
        argv, env = [runtime.node, runtime.pi, *words[1:]], runtime.environment(rota.env)
        return subprocess.run(argv, env=env, cwd=rota.workspace, input=input, capture_output=True, text=True).stdout

    assert pi(as_written("pi -p"), "Hello.") == "Done.\n"
    assert json.loads(pi(as_written("pi --mode rpc"), '{"type": "get_state"}\n'))["data"]["model"]["id"] == "basic"
    assert "provider" in pi([*as_written("pi auth login"), "--help"])  # test_logging_in runs it through Rota
    typed(rota, "rota pi install", "Rota is in Pi")
    try:
        with Terminal(rota, [ROTA, *as_written("rota pi start")[1:]]) as terminal:
            terminal.after("schedule")  # the package's skill
            wait_until(rota.home.address.exists)
    finally:
        rota.cli("down")
    typed(rota, "rota pi uninstall", "not in Pi any more")
    assert "pi-package" not in (rota.pi_folder / "settings.json").read_text()


@needs("unshare")
def test_logging_in(stopped):
    """With no network, so a sign-in goes as far as the provider's address. A key needs none."""

    def offline(words):
        return Terminal(stopped, ["unshare", "--map-root-user", "--net", ROTA, *words[1:]])

    write(stopped.folder / "bin/xdg-open", '#!/bin/sh\necho "$1" > ~/opened\n').chmod(0o755)
    stopped.env["PATH"] = f"{stopped.folder}/bin:{stopped.env['PATH']}"
    with offline(as_written("rota login anthropic")) as terminal:
        terminal.after("https://claude.ai/oauth/authorize")
    with offline([*as_written("rota login PROVIDER", PROVIDER="openai"), "--api-key"]) as terminal:
        terminal.after("API key", "not-a-real-one\r")
        assert terminal.exit_code() == 0
    assert "not-a-real-one" in (stopped.pi_folder / "auth.json").read_text()


@needs("ssh")
def test_the_dashboard_through_a_tunnel(rota):
    here, there = free_port(), httpx.URL(rota.url).port

    class Host(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

        def connection_requested(self, host, port, *origin):
            return (host, port) == ("127.0.0.1", there)

    async def page():
        key = asyncssh.generate_private_key("ssh-ed25519")
        async with asyncssh.listen("127.0.0.1", server_factory=Host, server_host_keys=[key]) as host:
            ssh, *words = as_written("ssh -L 7682:127.0.0.1:7682 HOST", HOST="127.0.0.1")
            words = [word.replace("7682:", f"{here}:").replace(":7682", f":{there}") for word in words]
            options = f"-v -N -F none -p {host.get_port()} -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no"
            async with await anyio.open_process([ssh, *options.split(), *words], env=rota.env) as tunnel:
                try:
                    said = b""
                    while b"Entering interactive session" not in said:
                        said += await tunnel.stderr.receive()
                    # From another machine, the browser would name the daemon's own port.
                    async with httpx.AsyncClient(headers={"Host": f"127.0.0.1:{there}"}, trust_env=False) as browser:
                        return await browser.get(f"http://127.0.0.1:{here}/sign-in")
                finally:
                    tunnel.terminate()

    assert "Sign in" in anyio.run(page).text


@pytest.mark.long
@pytest.mark.parametrize("as_json", [False, True])
def test_the_demo(stopped, as_json):
    plain = as_written("rota demo")
    assert as_written("uv run rota demo")[2:] == plain  # these tests are under `uv run`
    argv = [ROTA, *(as_written("rota demo --json") if as_json else plain)[1:]]
    with subprocess.Popen(argv, env=stopped.env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            line = next(line for line in demo.stdout if "http://" in line)
            url = json.loads(line)["url"] if as_json else re.search(r"http://[\d.:]+", line)[0]
            assert "The model is scripted" in httpx.get(f"{url}/sign-in").text
        finally:
            demo.terminate()


@pytest.mark.long
@needs("uv")
def test_a_wheel_is_built_and_the_fleets_extra_is_installed(stopped, monkeypatch):
    folder = stopped.folder
    env = os.environ | {
        "UV_TOOL_DIR": f"{folder}/tools",
        "UV_TOOL_BIN_DIR": f"{folder}/bin",
        "UV_PYTHON": sys.executable,
    }
    subprocess.run([*as_written("uv build"), "--out-dir", folder / "dist"], cwd=CHECKOUT, check=True)
    assert len(list(folder.glob("dist/pi_rota-*.whl"))) == 1

    subprocess.run(as_written("uv tool install '.[fleet]'"), cwd=CHECKOUT, env=env, check=True)
    stopped.forker = None  # it and `sys.executable` would bring the checkout's packages
    monkeypatch.setattr(harness, "ROTA", str(folder / "bin/rota"))
    monkeypatch.setattr(sys, "executable", str(folder / "tools/pi-rota/bin/python"))
    stopped.start(temporal_address=f"127.0.0.1:{free_port()}")
    assert stopped.add("far", command="true", runs_on="gpu")["runs_on"] == "gpu"  # refused without the extra
