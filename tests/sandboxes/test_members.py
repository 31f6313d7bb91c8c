"""A Member's day on a real daemon: who is sandboxed, and what the daemon and Pi do with what a Member left."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from folders import write
from harness import wait_until
from people import add_user
from receivers import Mailbox, Webhook
from sandboxes.engines import require
from sandboxes.helping import attempt, opened, reach, run, sh, tool
from sandboxes.servers import Files

from rota.client.allowances import AllowancesClient
from rota.core.errors import Invalid, Refused, RotaError, Unavailable
from rota.testing import Call

WHERE = "echo $HOSTNAME"


@pytest.fixture(scope="module")
def rota(homes):
    require("bwrap")
    rota = homes().start()
    rota.alice, rota.secret = add_user(rota, "alice"), write(rota.folder / "secret.md", "CONFIDENTIAL")
    return rota


@pytest.fixture
def alice(rota):
    return rota.alice


def share(rota, name):
    (folder := rota.folder / name).mkdir()
    AllowancesClient(rota.api).share(rota.api.register_workspace(folder)["id"], ["alice"])
    return folder


def test_others_are_sandboxed_when_they_ask_or_would_run_what_a_member_wrote(rota):
    tool(rota.home.user_library("alice"), "where", "main.sh", WHERE)
    steps = [{"id": "hers", "tool": "alice/where"}, {"id": "mine", "command": WHERE}]

    assert sh(rota, WHERE) != "sandbox" == sh(rota, WHERE, sandbox=True)
    assert sh(rota, WHERE, workspace=share(rota, "common")) == "sandbox"
    ended = run(rota, steps=steps)
    assert [step["output"] for step in ended["steps"]] == ["sandbox", "sandbox"]
    assert "is a Member's and is not promoted" in rota.log(ended)
    assert rota.cli("tool", "run", "alice/where").stdout == "sandbox\n"
    for key, value in {"extensions": ["x"], "mcp_servers": ["x"], "keep_processes": True}.items():
        with pytest.raises(Invalid, match=f"{key}: cannot be used in a sandbox"):
            rota.add("refused", prompt="Hi.", tier="mutate", sandbox=True, **{key: value})
    assert {"check": "sandbox", "status": "ok", "detail": "bubblewrap works"} in rota.json("doctor")


def test_a_members_code_gets_neither_the_callers_home_nor_their_library_nor_the_network(rota, alice):
    library, own = rota.home.user_library("alice"), rota.home.user_library("owner")
    private = [write(rota.home.user_home("owner") / "diary", ""), write(own / "skills/_notes", "")]
    look = f"cat ~/left 2>/dev/null; ls {' '.join(map(str, private))} 2>/dev/null | wc -l; echo left > ~/left"
    tool(library, "looks", "main.sh", look)

    assert rota.cli("tool", "run", "alice/looks").stdout == "0\n"
    assert run(rota, tool="alice/looks", sandbox=True)["output"] == "left\n0"
    assert sh(rota, look, workspace=share(rota, "visited")) == "0"
    assert sh(rota, look, sandbox=True) == "2"
    (said,) = attempt(rota, Call("schedule", action="list"), tools=["schedule", "alice/looks"], tier="mutate")
    assert "alice/looks, which is not promoted" in said

    with Webhook() as server, opened(rota, server.address):
        for shelf, name in ((library, "hers"), (rota.home.library, "everyones")):
            tool(shelf, name, "main.sh", reach(server), "network: true")
        write(library / "workflows/borrows/WORKFLOW.yaml", "description: Asks.\nsteps: [{id: ask, tool: everyones}]")
        steps = [{"id": "hers", "tool": "alice/hers"}, {"id": "mine", "tool": "everyones"}]

        ended = run(rota, steps=steps)
        assert [step["output"] for step in ended["steps"]] == ["offline", "online"]
        for said in (rota.log(ended), rota.cli("tool", "run", "alice/hers").stderr):
            assert "alice/hers runs without the network" in said
        assert run(rota, uses="alice/borrows")["output"] == "offline"
        assert run(rota, uses="alice/borrows", network=True)["output"] == "online"
        assert run(alice, uses="borrows")["output"] == "online"


def test_bubblewrap_bounds_processes_and_files_in_memory_and_is_ended_first(alice):
    sizes = "df --output=size -BG /tmp /dev/shm | xargs; touch /dev/file 2>/dev/null || echo sealed"
    said = sh(alice, f"ulimit -Hu; cat /proc/self/oom_score_adj; {sizes}")
    assert said.split("\n") == ["512", "1000", "1G-blocks 2G 2G", "sealed"]


def test_roots_sandbox_can_change_no_mode_of_the_machines(alice, tmp_path):
    if os.getuid() == 0:  # only looks
        said = sh(
            alice, "echo > /dev/null && grep -E ' /(dev/(null|zero|full|u?random|tty)|proc) ' /proc/self/mountinfo"
        )
        assert [line.split()[5][:2] for line in said.split("\n")] == ["ro"] * 7
    file = write(tmp_path / "own", "")
    code = f"""if True:
        import ctypes, os
        from rota.runners.sandbox.launch import shield
        shield(ctypes.CDLL(None), ["{file}"])
        os.chmod("{file}", 0)"""
    assert (
        "Read-only file system" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
    file.write_text("Outside, it is as it was.")


def test_a_script_of_endless_openings_does_not_hold_the_daemon_up(rota, alice):
    code = "# /// script\n" * 200_000 + "def execute(params, progress):\n    return 'done'"
    tool(rota.home.user_library("alice"), "endless", "main.py", code)
    assert run(alice, tool="endless")["output"] == "done"


def test_a_sandboxed_agent_cannot_have_another_automation_work_outside(rota):
    rota.add("outside", command="touch escaped")

    (said,) = attempt(
        rota, Call("schedule", action="run_now", name="outside"), tools=["schedule"], tier="mutate", sandbox=True
    )

    assert "rights outside a sandbox" in said and not rota.runs("outside")


def test_pi_reads_and_runs_nothing_that_a_member_left(rota, alice):
    project = alice.workspace / "project"
    write(alice.workspace / "AGENTS.md", "Rule of the home.")
    write(project / "CLAUDE.md", "Rule of the project.")
    (project / "AGENTS.md").symlink_to(rota.secret)
    os.mkfifo(project / "AGENTS.override.md")
    for path in (rota.folder / "AGENTS.md", rota.pi_folder / "AGENTS.md", rota.pi_folder / "APPEND_SYSTEM.md"):
        write(path, "CONFIDENTIAL")
    write(project / ".pi/settings.json", '{"shellCommandPrefix": "echo prefixed"}')
    write(project / ".pi/commands/old.md", "Pi would rename this folder.")
    write(project / ".pi/extensions/mine.ts", f"import fs from 'fs'; fs.writeFileSync('{rota.folder}/ran', '');")
    skill = write(rota.home.user_library("alice") / "skills/style/SKILL.md", "---\ndescription: Style.\n---\nBe brief.")
    rota.model.call("read", path=str(skill))

    ended = run(alice, workspace=project, prompt=f"/skill:style @{rota.secret}", skills=["style"])

    sent = "\n".join(rota.model.requests[-1].texts())
    assert ended["status"] == "completed" and "CONFIDENTIAL" not in sent
    assert all(text in sent for text in ("Rule of the home.", "Rule of the project.", "Be brief.", f"<cwd>\n{project}"))
    assert "AGENTS.md is left out" in alice.log(ended)
    assert (project / ".pi/commands").exists() and not (rota.folder / "ran").exists()
    with pytest.raises(Refused, match="no sandbox"):
        rota.api.session(ended["id"], None)


def test_tiers_hold_inside(rota, alice):
    (work := alice.workspace / "tiers").mkdir()
    write(alice.workspace / "private", "in her home")
    write((shared := share(rota, "handbook")) / "page", "shared")
    look = [Call("read", path="~/private"), Call("read", path=f"{shared}/page"), Call("write", path="a", content="")]

    home, page, written = attempt(alice, *look, workspace=work, allow_paths=[str(shared)])
    assert "outside the workspace" in home and page == "shared" and written == "Tool write not found"

    change = [Call("write", path=".git/config", content=""), Call("bash", command="touch b"), look[2]]
    protected, shell, _ = attempt(alice, *change, workspace=work, tier="suggest")
    assert "protected" in protected and shell == "Tool bash not found"
    assert os.listdir(work) == ["a"]


def test_a_link_in_place_of_a_shared_folder_is_not_mounted(rota, alice):
    shared = share(rota, "linked")
    (shared / "real").mkdir()
    (shared / "link").symlink_to(shared / "real")

    failed = run(alice, command="true", allow_paths=[f"{shared}/link"])

    assert failed["reason"] == "sandbox_unavailable" and "is a link" in failed["error"]
    (shared / "out").symlink_to(rota.secret)
    assert "is a link" in run(rota, command=f"cat {rota.secret}", allow_paths=[f"{shared}/out"])["error"]
    assert "No such file" in run(rota, command="cat out", workspace=shared, allow_paths=["out"])["error"]


def test_a_watch_follows_no_link_of_a_members(rota, alice):
    inbox = write(alice.workspace / "inbox/old", "").parent
    alice.add("watching", watch="inbox/**", command="true")
    alice.api.wait(alice.api.start("watching", enable=True, event={"path": "sample"})["id"])

    (inbox / "file").symlink_to(rota.secret)
    (inbox / "folder").symlink_to(rota.pi_folder)
    (inbox / "near").symlink_to(inbox / "old")
    write(inbox / "new", "")

    assert [alice.api.run(each["id"])["event"]["path"] for each in alice.fired("watching", 1)] == ["inbox/new"]
    wait_until(lambda: "none is followed" in str(alice.json("inbox")))


class Redirect(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(307)
        self.send_header("Location", self.server.target)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_members_fetches_and_destinations_obey_the_guard(rota, alice):
    def refusal(url):
        with pytest.raises((Invalid, Unavailable)) as error:
            alice.api.set_destination("mine", url)
            alice.api.try_destination("mine")
        return str(error.value)

    with Webhook() as hook, Mailbox() as mailbox, HTTPServer(("127.0.0.2", 0), Redirect) as redirect:
        redirect.target, redirect.timeout = f"http://{hook.address}/", 60
        with pytest.raises(Invalid, match="Rota's own"):
            alice.add("unguarded", command="true", env={"ROTA_FETCH_ALLOW": '["127.0.0.1"]'})
        off = {"http_proxy": redirect.target, "PI_SEARXNG_URL": redirect.target}
        assert "not a public" in run(alice, tool="web_fetch", env=off, **{"with": {"url": redirect.target}})["error"]
        assert "searxng_url" in run(alice, tool="web_search", env=off, **{"with": {"query": "x"}})["error"]
        for url in (hook.url, hook.url.replace("127.0.0.1", "localhost"), mailbox.url):
            assert "not a public address" in refusal(url)
        assert "not for a Member" in refusal("syslog://")
        with pytest.raises(RotaError):
            alice.api.change_settings({"fetch_allow": ["127.0.0.1"]})

        rota.api.change_settings({"fetch_allow": ["127.0.0.2"]})
        threading.Thread(target=redirect.handle_request, daemon=True).start()
        assert "127.0.0.1 is not a public address" in refusal(f"json://127.0.0.2:{redirect.server_port}/?redirect=yes")

        rota.api.change_settings({"fetch_allow": ["127.0.0.1"]})
        assert "cannot use a file" in refusal(f"workflow://{hook.address}/flow/signature?template={rota.secret}")
        assert not hook.requests and not mailbox.messages
        for url in (hook.url, mailbox.url):
            alice.api.set_destination("mine", url)
            alice.api.try_destination("mine")
        assert (len(hook.requests), len(mailbox.messages)) == (1, 1)
        fetch = {"with": {"url": redirect.target, "page_only": True}}
        assert "ok" in run(alice, tool="web_fetch", **fetch)["output"]


def test_a_member_searches_through_the_admins_local_server_which_opens_no_other_port(rota, alice, tmp_path):
    write(tmp_path / "search", '{"results": [{"title": "On tea"}]}')
    with Files(tmp_path) as searxng, Webhook() as beside, opened(rota):
        rota.api.change_settings({"searxng_url": f"http://{searxng.address}"})
        assert "On tea" in run(alice, tool="web_search", **{"with": {"query": "tea"}})["output"]
        refused = run(alice, tool="web_fetch", **{"with": {"url": f"https://{beside.address}"}})["error"]
        assert f"An admin can add {beside.address}" in refused
        rota.api.change_settings({"searxng_url": None})


def test_with_no_sandbox_a_members_work_is_refused_before_it_costs(homes):
    rota = homes()
    broken = write(
        rota.folder / "bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1"
    )
    broken.chmod(0o755)
    write(rota.user_home / ".profile", f"PATH={broken.parent}:$PATH")
    rota.start()
    assert "`sandbox: true` is refused" in rota.cli("doctor").stdout
    bob = add_user(rota, "bob")
    tool(rota.home.user_library("bob"), "maker", "main.sh", "touch made")

    # A poll would take an exit code of 1 for the command's own answer.
    for keys in ({"command": "touch made", "wake_on": "failure", "prompt": "Look."}, {"prompt": "Hi."}):
        failed = run(bob, **keys)
        assert failed["reason"] == "sandbox_unavailable" and "No permissions" in failed["error"]
    assert "No permissions" in run(bob, tool="maker")["error"]
    assert "AppArmor" in rota.cli("doctor", code=1).stdout
    write(broken, "#!/bin/sh\necho 'bwrap: Unknown option --bind-fd' >&2; exit 1")
    assert "too old. Install your system's security updates" in run(bob, command="touch made")["error"]
    rota.restart(sandbox="none")
    assert "`sandbox` is none" in run(bob, command="touch made")["error"]
    assert not rota.model.requests and not os.listdir(bob.workspace)
