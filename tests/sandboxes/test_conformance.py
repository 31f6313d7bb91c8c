"""What every back end has to do. Each test runs on real bubblewrap, on real podman, and through Docker's client."""

import contextlib
import hashlib
import json
import os
import re
import socket
import subprocess
import tarfile
import zipfile

import psutil
import pytest
from folders import write
from harness import wait_until
from people import add_user
from receivers import Webhook
from sandboxes.engines import require, without_root
from sandboxes.helping import Sleepers, attempt, opened, reach, run, sh, start, tool
from sandboxes.servers import Breaker, Echo, Files, Forge, Greeter, Mute

from rota.core.errors import Invalid
from rota.runners.pi.launch import PI_PACKAGE
from rota.runners.runtime import Runtime
from rota.settings import Settings
from rota.testing import Call

KEY = "provider-" + "key-of-the-company"
WHEEL = "tiny-1-py3-none-any.whl"
SLOWER = ("podman", "docker", "unprivileged")  # the last is bubblewrap under a daemon that is not root


@pytest.fixture(scope="module", params=["bubblewrap", *(pytest.param(name, marks=pytest.mark.long) for name in SLOWER)])
def rota(request, homes):
    rota, stack = homes(), contextlib.ExitStack()
    request.addfinalizer(stack.close)
    if request.param == "podman":
        rota.env |= request.getfixturevalue("podman").env
    elif request.param == "docker":
        rota.env |= stack.enter_context(request.getfixturevalue("podman").for_docker(f"http://it:{KEY}@proxy.invalid"))
    else:
        require("bwrap")
    if request.param == "unprivileged":
        without_root(rota)
    rota.env["OPENAI_API_KEY"] = KEY
    write(rota.user_home / ".profile", f"export GROQ_API_KEY={KEY}")
    write(rota.pi_folder / "auth.json", f'{{"mistral": {{"type": "api_key", "key": "{KEY}"}}}}')
    rota.start(stop_grace="1s", sandbox_memory="400m")
    rota.alice, rota.bob = add_user(rota, "alice"), add_user(rota, "bob")
    write(rota.bob.workspace / "diary", "of bob")
    yield rota
    rota.stop()


@pytest.fixture
def alice(rota):
    return rota.alice


def private_paths(rota):
    home = rota.home
    paths = [home.store, home.token, home.root / "daemon.sock", home.address, rota.bob.workspace / "diary"]
    return [*paths, rota.pi_folder / "auth.json", rota.user_home / ".profile"]


def processes_of(rota):
    """The command lines of the daemon and all that it started, by process id."""
    daemon, found = psutil.Process(rota.process.pid), {}
    for process in (daemon, *daemon.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            found[process.pid] = process.cmdline()
    return found


def make_wheel(folder):
    with zipfile.ZipFile(wheel := folder / WHEEL, "w") as archive:
        archive.writestr("tiny.py", "WORD = 'python'")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return wheel


def listing(paths):
    """A command that prints those of the paths that it can see."""
    assert all(path.exists() for path in paths)
    return f"for path in {' '.join(map(str, paths))}; do [ ! -e $path ] || echo $path; done"


def test_a_command_has_its_home_and_reads_the_library_and_sees_nothing_else(rota, alice):
    shelves = [rota.home.library, rota.home.user_library("alice")]
    items = [write(shelf / kind / "_notes", "read ") for shelf in shelves for kind in ("skills", "tools")]
    others = write(rota.home.user_library("bob") / "skills/style/notes", "of bob")
    hidden = [*private_paths(rota), others, rota.workspace]

    output = sh(
        alice,
        f"""
        {listing(hidden)}
        echo kept > made; echo $PWD $HOME $USER
        for path in {" ".join(map(str, items))}; do cat $path; ! echo x 2>/dev/null >> $path || echo written; done
        for path in {PI_PACKAGE}/unattended.ts /proc/sys/kernel/core_pattern; do
            [ -r $path ] && [ ! -w $path ] || echo $path
        done
        echo; grep CapEff /proc/self/status; ls /proc/self/fd | xargs
        """,
    )

    home = alice.workspace
    assert output.split("\n") == [f"{home} {home} alice", "read " * 4, "CapEff:\t0000000000000000", "0 1 2 3"]
    assert (home / "made").read_text() == "kept\n"


def test_only_its_own_variables_are_inside_and_none_acts_outside(rota, alice):
    alice.cli("secret", "set", "MINE", input="alice's-own-value")
    sleepers = Sleepers()
    command = f"(env; cat /proc/*/environ /proc/*/cmdline) > seen 2>&1; sleep {sleepers.seconds}"
    # The loader writes a log for each program that it starts with these, to a folder that exists only outside.
    logs = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(rota.workspace / "loader")}
    sh(alice, "true", env=logs)
    id = start(alice, command=command, secrets=["MINE"], env={"PLAIN": "two words\nand a line"})
    wait_until(lambda: len(sleepers))

    seen = (alice.workspace / "seen").read_text()
    assert "MINE=alice's-own-value\n" in seen and "PLAIN=two words\nand a line\n" in seen
    assert KEY not in seen and "ROTA_HOME" not in seen
    assert "own-value" not in str(processes_of(rota))
    assert not list(rota.workspace.glob("loader*"))
    alice.api.cancel(id)


def test_input_exit_codes_and_checks_mean_what_they_do_outside(alice):
    steps = [{"id": "make", "command": "head -c 300000 /dev/zero"}, {"id": "count", "command": "wc -c"}]
    assert run(alice, steps=steps)["output"] == "300000"
    failed = run(alice, command="echo out; echo err >&2; exit 7")
    assert (failed["reason"], failed["error"]) == ("exit_code", "The command exited with code 7: err")
    assert run(alice, command="true", check="[ $USER != alice ]")["reason"] == "check"


def test_the_network_is_there_only_for_what_asks(rota, alice):
    with Webhook() as server, opened(rota, server.address):
        tool(rota.home.user_library("alice"), "asks", "main.sh", reach(server), "network: true")
        steps = [{"id": "tool", "tool": "asks"}, {"id": "command", "command": reach(server)}]

        assert [step["output"] for step in run(alice, steps=steps)["steps"]] == ["online", "offline"]
        assert sh(alice, reach(server), network=True) == "online"


def test_the_network_leads_to_nothing_private_and_each_refusal_says_why(rota, alice):
    with (
        Webhook() as private,
        Webhook() as neighbour,
        opened(rota, neighbour.address),
        socket.socket(socket.AF_UNIX) as unix,
    ):
        unix.bind(f"\0{rota.folder}")
        unix.listen()
        port = private.address.partition(":")[2]
        why = f"127.0.0.1 is not a public address. An admin can add {private.address} to Rota's fetch_allow"
        ways = f"""
            curl -s -w '%{{http_code}}\\n' -o /dev/null {private.address}
            curl -s -w '%{{http_connect}}\\n' --proxytunnel --noproxy '' localhost:{port}
            curl -s --noproxy '*' {private.address}; echo $?
            curl -s --noproxy '*' --abstract-unix-socket {rota.folder} -m 5 {private.address}; echo $?
            """
        tool(rota.home.user_library("alice"), "pries", "main.sh", reach(private), "network: true")

        ended = run(alice, command=ways, network=True)
        assert ended["output"].split() == ["403", "403", "7", "7"]
        assert why in rota.log(ended) and "localhost leads to" in rota.log(ended)
        ended = run(alice, tool="pries")
        assert ended["output"] == "offline" and why in rota.log(ended)
        (said,) = attempt(alice, Call("bash", command=reach(private)), tier="mutate", network=True)
        assert said.startswith("offline") and why in said
        assert not private.requests

        assert sh(rota, reach(private), sandbox=True, host_network=True) == "online"
        for person, keys in ((alice, {"command": "true"}), (rota, {"tool": "alice/pries"})):
            with pytest.raises(Invalid, match="host_network: is not for a Member"):
                person.add("wider", host_network=True, **keys)


def test_an_entry_that_would_close_every_sandboxs_network_is_refused_where_it_is_given(rota, homes):
    for entry in ("https://pypi.test", "*.lan", "pypi.test:65536", "é" * 63):
        with pytest.raises(Invalid, match=r"fetch_allow holds .* Give a host name"):
            rota.api.change_settings({"fetch_allow": ["wiki.test", entry]})
    assert rota.json("settings")["fetch_allow"] == []
    write((other := homes()).home.config, 'fetch_allow = ["*.lan"]')
    assert "fetch_allow holds '*.lan'" in other.cli("up", "--port", "0", code=1).stderr


def test_the_usual_programs_find_their_way_through_the_proxy(rota, alice, tmp_path, cache_dir):
    require("ssh")
    content = os.urandom(3 << 20)
    (tmp_path / "large").write_bytes(content)
    make_wheel(tmp_path)
    subprocess.run("git init -q --bare repo && git -C repo update-server-info", shell=True, cwd=tmp_path, check=True)
    with Files(tmp_path) as files, Greeter(b"SSH-2.0-Greeter\r\n") as ssh, opened(rota, files.address, ssh.address):
        url = f"http://{files.address}"
        script = f'# /// script\n# dependencies = ["tiny @ {url}/{WHEEL}"]\n# ///\nimport tiny\n'
        tool(rota.home.user_library("alice"), "fetched", "main.py", f"{script}execute = lambda *_: tiny.WORD")
        command = f"""
            set -e
            curl -sS --parallel -o one {url}/large -o two {url}/large; cat one two | sha256sum
            curl -sS --proxytunnel -H 'Expect: 100-continue' --data-binary @one {url}
            curl -sS -H 'Expect: 100-continue' --data-binary @one {url}
            python3 -c 'import urllib.request as r; print(len(r.urlopen("{url}/large").read()))'
            {Runtime(Settings(cache_dir=cache_dir)).node} -e 'fetch("{url}").then((r) => console.log(r.statusText))'
            git ls-remote {url}/repo
            GIT_SSH_COMMAND='ssh -v' git ls-remote ssh://{ssh.address}/repo 2>&1 | grep -o 'version Greeter'
            python3 -u -m http.server --bind 127.0.0.1 8123 >/dev/null 2>&1 &
            curl -sf --retry 9 --retry-connrefused --retry-delay 1 -o /dev/null localhost:8123 && echo own
            """

        said = sh(alice, command, network=True).split("\n")

        digest, size = hashlib.sha256(content).hexdigest(), str(len(content))
        both = f"{hashlib.sha256(content * 2).hexdigest()}  -"
        assert said == [both, digest, digest, size, "OK", "version Greeter", "own"]
        ended = run(alice, tool="fetched")
        assert ended["output"] == "python", ended["error"]
    wait_until(lambda: "sandbox.proxy" not in str(processes_of(rota)))


@pytest.mark.long
def test_pip_npm_git_and_gh_work_over_tls(rota, alice, tmp_path, cache_dir):
    for program in ("openssl", "gh"):
        require(program)
    certificate = alice.workspace / "forge.pem"
    write(tmp_path / "simple/tiny/index.html", f'<a href="/{make_wheel(tmp_path).name}">{WHEEL}</a>')
    write(tmp_path / "api/v3/user", '{"login": "alice"}')
    with tarfile.open(tmp_path / "tiny.tgz", "w:gz") as archive:
        archive.add(write(tmp_path / "package.json", '{"name": "tiny", "version": "1.0.0"}'), "package/package.json")
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "repo.git"], check=True)
    with Forge(tmp_path, certificate) as forge:
        port = forge.server_address[1]
        url = f"https://localhost:{port}"
        version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{url}/tiny.tgz"}}
        write(tmp_path / "tiny", json.dumps({"name": "tiny", "versions": {"1.0.0": version}}))
        trusting = ("SSL_CERT_FILE", "PIP_CERT", "npm_config_cafile", "GIT_SSL_CAINFO")
        env = dict.fromkeys(trusting, str(certificate))
        command = f"""
            set -e; cd $(mktemp -d); PATH={Runtime(Settings(cache_dir=cache_dir)).node.parent}:$PATH
            /usr/bin/python3 -m venv own; own/bin/pip -q install --disable-pip-version-check -i {url}/simple tiny
            own/bin/python -c 'import tiny; print(tiny.WORD)'
            npm install --fetch-retries=0 --no-audit --no-update-notifier --registry {url} tiny >&2; ls node_modules
            git clone -q {url}/repo.git; cd repo; head -c 900K /dev/urandom > large; git add .
            git -c user.name=A -c user.email=a@example.org commit -qm First; git push -q origin HEAD
            git clone -q {url}/repo.git again; cmp large again/large
            GH_ENTERPRISE_TOKEN=any GH_HOST={forge.HOST}:{port} gh api user --jq .login
            """
        with opened(rota, forge.address, f"localhost:{port}"):
            assert sh(alice, command, network=True, env=env).split() == ["python", "tiny", "alice"]


def test_many_transfers_go_both_ways_at_once_and_a_broken_one_does_not_look_whole(rota, alice):
    write(
        alice.workspace / "both_ways.py",
        """
        import os, socket, sys
        from concurrent.futures import ThreadPoolExecutor

        def echoed(data):
            with socket.create_connection(("127.0.0.1", int(os.environ["ROTA_PROXY"].split(":")[2]))) as line:
                line.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
                answer = line.makefile("rb")
                answer.readline(), answer.readline()
                pool.submit(lambda: (line.sendall(data), line.shutdown(socket.SHUT_WR)))
                return answer.read() == data

        with ThreadPoolExecutor(48) as pool:
            print(sum(pool.map(echoed, [os.urandom(3 << 20)] * 24)))
        """,
    )
    with Echo() as echo, Breaker() as breaker, opened(rota, echo.address, breaker.address):
        assert sh(alice, f"python3 both_ways.py {echo.address}", network=True, timeout="30s") == "24"
        assert sh(alice, f"curl -s {breaker.address}; echo , $?", network=True) == "the first half, 56"


def test_connections_that_were_given_up_leave_room_for_new_ones(rota, alice):
    with Mute() as mute, Webhook() as server, opened(rota, mute.address, server.address):
        giving_up = f"curl -sZ --parallel-immediate --parallel-max 70 -m 0.5 '{mute.address}/[1-140]' >/dev/null"
        assert sh(alice, f"{giving_up}; {reach(server)}", network=True) == "online"


def test_a_step_that_wants_too_much_memory_fails_alone(rota, alice):
    if "ROTA_SANDBOX" not in rota.env:  # and on a full machine it goes first, unlike the next one of its keeper's
        score = "cat /proc/self/oom_score_adj"
        assert [sh(alice, score), sh(rota, score)] == ["1000", subprocess.getoutput(score)]
    take = "python3 -c 'b\"x\" * (%d << 20)'"
    sh(alice, take % 20)
    assert re.search("MemoryError|`sandbox_memory`", run(alice, command=take % 1500)["error"])


@pytest.mark.long
def test_memory_is_limited_for_all_of_a_step_together(rota, alice):
    hold = "python3 -c 'import os, time; kept = b\"x\" * (150 << 20); %s'"
    stays = hold % "time.sleep(50)"
    sh(alice, hold % "os.fork(); os.fork(); time.sleep(0.4)")  # what they share counts once

    # Until its program starts, which here waits for a pipe to open, a spawned child is in its parent's memory.
    spawn = 'os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "/tmp/pipe", 0, 0)])'
    spawns = hold % f'more = b"y" * (100 << 20); os.system("(sleep 0.6; : > /tmp/pipe) &"); {spawn}'
    sh(alice, f"mkfifo /tmp/pipe; {spawns}")

    ended = run(alice, command=f"{stays} & {stays} & {stays} & wait -n")

    assert ended["reason"] == "sandbox_limit" and "`sandbox_memory`" in ended["error"]
    assert run(alice, command="kill -9 $$")["reason"] == "exit_code"
    if "ROTA_SANDBOX" not in rota.env:  # in a container the kernel ends only the largest process
        nameless = hold % 'os.write(os.memfd_create(""), kept); time.sleep(50)'
        tool(rota.home.user_library("alice"), "fills", "main.sh", f"head -c 150M /dev/zero > /tmp/file; {nameless}")
        ended = run(alice, tool="fills")
        assert ended["reason"] == "sandbox_limit" and "`sandbox_memory`" in ended["error"]
        (said,) = attempt(alice, Call("bash", command=f"{stays} & {stays} & {stays}"), tier="mutate")
        assert "`sandbox_memory`" in said
        assert "No space" in run(alice, command="unshare --user true")["error"]


def test_processes_are_limited_whoever_runs_the_daemon(alice):
    threads = "[threading.Thread(target=time.sleep, args=[50], daemon=True).start() for _ in range(600)]"
    ended = run(
        alice, command=f"python3 -c 'import threading, time; threading.stack_size(1 << 16); {threads}; time.sleep(50)'"
    )
    assert re.search("can't start new thread|`sandbox_processes`", ended["error"])


def test_tools_of_each_language_and_their_dependencies_are_inside(rota, alice):
    store, library = rota.home.store, rota.home.user_library("alice")
    wheel = make_wheel(alice.workspace)
    python = f"""\
        # /// script
        # dependencies = ["tiny @ file://WHEEL"]
        # ///
        import os, tiny
        def execute(params, progress):
            return f"{{tiny.WORD}} {{os.path.exists('{store}')}}"
        """
    outside = rota.workspace / wheel.name
    outside.write_bytes(wheel.read_bytes())
    tool(library, "in_python", "main.py", python.replace("WHEEL", str(wheel)))
    tool(library, "from_outside", "main.py", python.replace("WHEEL", str(outside)))
    tool(library, "in_bash", "main.sh", f"[ -e {store} ] && echo bash true || echo bash false")
    node = f"import fs from 'node:fs'; export const execute = (): string => `node ${{fs.existsSync('{store}')}}`;"
    tool(library, "in_node", "index.ts", node)

    ended = run(alice, steps=[{"id": name, "tool": name} for name in ("in_python", "in_bash", "in_node")])

    assert [step["output"] for step in ended["steps"]] == ["python False", "bash false", "node false"], ended["error"]
    assert list(alice.workspace.glob(".cache/rota/tool-dependencies/*/tiny.py"))
    assert "could not be installed" in run(alice, tool="from_outside")["error"]
    assert alice.cli("tool", "run", "in_bash").stdout == "bash false\n"

    # For another caller, the install has the network and so none of their files.
    (everyones := rota.home.library / "tools" / wheel.name).write_bytes(wheel.read_bytes())
    tool(library, "from_library", "main.py", python.replace("WHEEL", str(everyones)))
    ended = run(rota, tool="alice/from_library")
    assert ended["output"] == "python False", ended["error"]
    assert "could not be installed" in run(rota, tool="alice/from_outside")["error"]


def test_an_agents_tools_all_work_inside_and_reach_nothing_outside(rota, alice):
    write(alice.workspace / "src/a.txt", "one needle")
    write(alice.workspace / "src/b.md", "old")
    (alice.workspace / "door").symlink_to(rota.bob.workspace)
    bobs = str(rota.bob.workspace)
    keys_in_proc = f"cat /proc/*/environ 2>&1 | grep -ac {KEY[:9]}"  # a process can end while it is read

    results = attempt(
        alice,
        Call("read", path="src/a.txt"),
        Call("grep", pattern="needle", path="src"),
        Call("find", pattern="*.txt", path="src"),
        Call("ls", path="src"),
        Call("bash", command=f"{listing(private_paths(rota))}; {keys_in_proc}; echo $TAG"),
        Call("edit", path="src/b.md", edits=[{"oldText": "old", "newText": "new"}]),
        Call("write", path="~/c.md", content="made"),
        Call("read", path="door/diary"),
        Call("grep", pattern="bob", path=bobs),
        Call("find", pattern="*", path=bobs),
        Call("ls", path=bobs),
        Call("edit", path=f"{bobs}/diary", edits=[{"oldText": "of", "newText": "by"}]),
        Call("write", path="door/planted", content="x"),
        tier="mutate",
        env={"TAG": "v1"},
    )

    assert results[:4] == ["one needle", "a.txt:1: one needle", "a.txt", "a.txt\nb.md"]
    assert results[4].endswith("0\nv1\n") and str(rota.folder) not in results[4]
    assert [(alice.workspace / name).read_text() for name in ("src/b.md", "c.md")] == ["new", "made"]
    for result in results[7:]:
        assert re.search("ENOENT|not found|not a directory", result), result
    assert {path.name: path.read_text() for path in rota.bob.workspace.iterdir()} == {"diary": "of bob"}


def test_git_and_the_programs_that_a_repository_names_run_inside(rota, alice):
    repository, mark = alice.workspace / "repository", rota.workspace / "filtered"
    write(repository / ".gitattributes", "* filter=mine")
    for line in ("init -q", "add .", "-c user.name=A -c user.email=a@example.org commit -qm First"):
        subprocess.run(["git", *line.split()], cwd=repository, check=True)
    write(repository / ".git/info/mine", f"touch {mark} ~/filtered 2>/dev/null; cat")
    subprocess.run(["git", "config", "filter.mine.clean", f"sh {repository}/.git/info/mine"], cwd=repository)

    ended = run(alice, workspace=repository, command="echo new > file", worktree=True)

    assert ended["status"] == "completed", ended["error"]
    assert subprocess.check_output(["git", "show", f"{ended['branch']}:file"], cwd=repository) == b"new\n"
    assert (alice.workspace / "filtered").exists() and not mark.exists()
    assert not list(rota.home.user_worktrees("alice").iterdir())


def test_an_end_a_cancel_and_a_timeout_leave_nothing_and_spare_a_neighbour(rota, alice):
    sleepers, neighbour = Sleepers(), Sleepers()
    beside = start(alice, command=f"sleep {neighbour.seconds}", timeout="5m")
    wait_until(lambda: len(neighbour))

    assert sh(alice, f"{sleepers.left_behind} echo done") == "done"
    assert len(sleepers) == 0

    id = start(alice, command=f"trap 'echo tidied; exit' TERM; {sleepers.three} & wait")
    wait_until(lambda: len(sleepers) == 3)
    alice.api.cancel(id)
    ended = alice.api.wait(id)
    assert (ended["status"], ended["output"], len(sleepers)) == ("cancelled", "tidied", 0)

    rota.model.call("bash", command=sleepers.three)
    id = start(alice, prompt="Wait.", tier="mutate")
    wait_until(lambda: len(sleepers) == 3)
    alice.api.cancel(id)
    assert (alice.api.wait(id)["status"], len(sleepers), len(neighbour)) == ("cancelled", 0, 1)

    alice.api.cancel(beside)
    assert run(alice, command=sleepers.three, timeout="2s")["status"] == "timed_out"
    assert (len(sleepers), alice.api.wait(beside)["status"], len(neighbour)) == (0, "cancelled", 0)


def test_a_workspace_that_holds_rotas_home_and_the_accounts_still_hides_them(rota):
    write(rota.user_home / "notes/plan", "seen")
    command = f"""
        {listing(private_paths(rota))}
        cat user/notes/plan; touch made user/notes/made
        for attempt in 'touch user/.bashrc' 'touch pi/SYSTEM.md' 'mv home moved' 'mv pi moved' 'mv user moved'; do
            ! $attempt 2>/dev/null || echo $attempt
        done
        """

    assert sh(rota, command, workspace=rota.folder, sandbox=True) == "seen"
    assert (rota.folder / "made").exists() and (rota.user_home / "notes/made").exists()


def test_nothing_outlives_a_daemon_that_is_killed(rota, alice):
    sleepers = Sleepers()
    id = start(alice, command=sleepers.three)
    wait_until(lambda: len(sleepers) == 3)

    rota.kill()

    wait_until(lambda: not len(sleepers))
    assert rota.start().api.wait(id)["status"] == "unknown"
