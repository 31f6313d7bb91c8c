"""Who sees, uses and changes which library items, and their review."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from full_disk import fillable, full_disk
from harness import ROTA, wait_until
from people import add_user
from programs import needs
from terminals import Terminal

from rota.client.library import LibraryClient
from rota.client.reviews import ReviewClient
from rota.core import limits
from rota.core.errors import Conflict, Forbidden, Invalid, NotFound, Refused, RotaError, StoreFailure
from rota.core.library_views import ItemRef
from rota.testing import Call, Reply

GREET, HERS = ItemRef("tool", "greet"), ItemRef("tool", "alice/greet")
FETCH = ItemRef("tool", "web_fetch")
WORKFLOW = "description: Greets.\nsteps:\n  - {id: hello, tool: greet}\n"


def put(library, ref, **files):
    """`main_sh=` writes main.sh."""
    return library.edit(ref, library.show(ref)["digest"], {k.replace("_", "."): v for k, v in files.items()})


def bash_tool(library, name, code, **keys):
    library.create("tool", name, language="bash", **keys)
    return put(library, ItemRef("tool", name, keys.get("workspace"), keys.get("scope")), main_sh=code)


def refusal(call, *arguments):
    with pytest.raises(RotaError) as caught:
        call(*arguments)
    return type(caught.value), caught.value.message


def told(person):
    return [(n["title"], n["body"]) for n in reversed(person.api.notices()["items"]) if n["kind"] == "review"]


def test_each_role_sees_and_changes_what_it_should(rota):
    root = ReviewClient(rota.api)
    alone = root.create("skill", "alone", scope="user")
    assert (alone["owner"], alone["status"]) == (None, None) and "STATUS" not in rota.cli("library", "list").stdout
    with pytest.raises(Refused, match="for teams"):
        root.submit(ItemRef("skill", "alone"))

    people = [add_user(rota, *pair) for pair in (("alice", "member"), ("bob", "member"), ("carol", "admin"))]
    alice, bob, carol = (ReviewClient(person.api) for person in people)
    asks = ("show", "chat", "remove", "copy", "review", "submit", "discard")
    before = [refusal(getattr(other, ask), ref) for other in (bob, carol) for ask in asks for ref in (GREET, HERS)]
    assert alice.create("tool", "greet", description="Unmistakable")["scope"] == "user"
    alice.submit(GREET)
    assert before == [refusal(getattr(o, ask), ref) for o in (bob, carol) for ask in asks for ref in (GREET, HERS)]
    assert {kind for kind, _ in before} == {NotFound}
    for other, person in zip((bob, carol), people[1:], strict=True):
        assert "greet" not in str([other.items(), other.check(), other.queue(), told(person)])
        assert "greet" not in refusal(other.show, ItemRef("tool", "greets"))[1].replace("greets", "")
        with pytest.raises(Invalid, match="there is no tool 'alice/greet'"):
            person.add("theirs", tool="alice/greet")
    assert [(i["name"], i["owner"], i["status"]) for i in root.items(search="unmistakable")] == [
        ("alice/greet", "alice", "submitted")
    ]

    shared = carol.create("tool", "greet")
    assert (shared["scope"], shared["shadows"], shared["shadowed_by"]) == ("global", [], None)
    assert alice.show(GREET)["shadows"] == ["global"]
    for refused in (
        lambda: bob.create("tool", "other", scope="global"),
        lambda: put(bob, GREET, main_py=""),
        lambda: bob.say(GREET, "Change it."),
        lambda: bob.chat(GREET),
        lambda: bob.remove(GREET),
        lambda: bob.offer(str(rota.folder)),
        lambda: carol.approve(HERS, "0"),
    ):
        assert refusal(refused)[0] is Forbidden
    assert bob.show(GREET)["digest"] == shared["digest"] == bob.copy(GREET)["digest"]
    assert bob.remove(GREET)["scope"] == "user"

    native = root.show(FETCH)
    copy = put(bob, FETCH, notes_md="Mine")
    assert (copy["scope"], copy["shadows"], copy["status"]) == ("user", ["native"], "draft")
    assert root.show(FETCH) == native and alice.show(FETCH)["scope"] == "native"
    with pytest.raises(Refused, match="everybody shares"):
        root.copy(HERS)
    assert put(root, HERS, notes_md="From above")["name"] == "alice/greet"
    assert root.remove(HERS)["owner"] == "alice" and alice.show(GREET)["scope"] == "global"


def test_a_decision_holds_for_the_bytes_that_were_seen(rota):
    person = add_user(rota, "alice")
    root, alice = ReviewClient(rota.api), ReviewClient(person.api)
    folder = Path(bash_tool(alice, "greet", "echo one\n")["folder"])
    front = "---\ndescription: Greets.\nauthor: owner\nstatus: approved\n---\n"
    draft = put(alice, GREET, TOOL_md=front)
    assert (draft["status"], draft["author"]) == ("draft", "alice")
    with pytest.raises(Refused, match="has not submitted"):
        root.promote(HERS, draft["digest"])
    with pytest.raises(Refused, match="Only alice"):
        root.submit(HERS)

    alice.submit(GREET, "Please")
    assert alice.withdraw(GREET)["status"] == "draft" and root.queue() == []
    assert rota.api.notices(unread=True)["items"] == []
    seen = alice.submit(GREET, "Please")["digest"]
    unread = [(each["title"], each["body"].splitlines()[-1]) for each in rota.api.notices(unread=True)["items"]]
    assert unread == [("The tool alice/greet waits for review", "Please")]
    assert refusal(alice.approve, GREET, seen)[0] is Forbidden
    assert root.reject(HERS, seen, "Say more")["status"] == "rejected"
    assert told(person) == [("owner rejected your tool greet", "Say more")]
    assert rota.api.notices(unread=True)["items"] == []
    with pytest.raises(Refused, match="Approve it first"):
        root.promote(HERS, seen)
    assert root.approve(HERS, seen)["status"] == alice.show(GREET)["status"] == "approved"

    code = "echo two # \u202e\x1b[2K\r\n"
    assert put(alice, GREET, main_sh=code)["status"] == "draft"
    alice.submit(GREET)
    for decide in (root.approve, root.promote):
        with pytest.raises(Conflict, match="changed since it was shown"):
            decide(HERS, seen)
    review = root.review(HERS)
    assert "-echo one\n+echo two # \\u202e\\x1b[2K\\r" in review["diff"]
    assert {f["path"]: f["text"] for f in review["files"]} == {
        "TOOL.md": front,
        "main.sh": "echo two # \\u202e\\x1b[2K\\r\n",
    }
    (folder / "extra").write_text("On the disk")
    assert root.queue() == [] and refusal(root.promote, HERS, review["digest"])[0] is Conflict
    (folder / "extra").write_bytes(b"\xff")
    assert "extra is not UTF-8 text" in refusal(alice.submit, GREET)[1]
    (folder / "extra").unlink()

    (folder / "__pycache__").mkdir()
    (folder / "__pycache__/unseen.pyc").write_text("")
    root.create("tool", "greet")
    with pytest.raises(Conflict, match="already a global tool 'greet'"):
        root.promote(HERS, review["digest"])
    promoted = root.promote(HERS, review["digest"], replace=True)
    assert (promoted["scope"], promoted["author"], promoted["status"]) == ("global", "alice", "approved")
    on_disk = {path.name: path.read_bytes() for path in Path(promoted["folder"]).iterdir()}
    assert on_disk == {"TOOL.md": front.encode(), "main.sh": code.encode()} and not folder.exists()

    assert alice.copy(GREET)["status"] == "draft"
    put(alice, GREET, notes_md="Later\n")
    assert alice.review(GREET)["diff"].startswith("--- /dev/null\n+++ b/notes.md")


@needs("bwrap")
def test_a_super_admin_uses_an_item_as_its_author_would_and_promotion_stops_nothing(rota, model):
    person, bob = add_user(rota, "alice"), add_user(rota, "bob")
    root, alice = ReviewClient(rota.api), ReviewClient(person.api)
    flow, her_flow = ItemRef("workflow", "flow"), ItemRef("workflow", "alice/flow")
    bash_tool(alice, "greet", "touch began; until [ ! -e hold ]; do sleep .05; done; echo hers")
    bash_tool(root, "greet", "echo mine", scope="user")
    bash_tool(LibraryClient(bob.api), "private", "echo his")
    alice.create("workflow", "flow")
    put(alice, flow, WORKFLOW_yaml=WORKFLOW.replace("greet}", "bob/private}"))
    with pytest.raises(Invalid, match="there is no tool"):
        rota.add("borrowed", uses="alice/flow")
    put(alice, flow, WORKFLOW_yaml=WORKFLOW)

    assert rota.cli("tool", "run", "Alice/greet").stdout == "hers\n"
    assert "hers" in rota.cli("task", "run", "alice/flow").stdout
    rota.add_enabled("borrowed", uses="alice/flow", every="1d")
    person.add_enabled("own", uses="flow", every="1d")
    assert "hers" in rota.runs("borrowed")[0]["output"]
    model.call("alice__greet")
    rota.add("both", prompt="Greet.", tier="mutate", tools=["greet", "alice/greet", "bob/private"])
    assert rota.run("both")["status"] == "completed"
    assert {"greet", "alice__greet", "private"} <= set(model.requests[0].tools)
    assert model.requests[-1].tool_results == ["hers"]

    digests = [alice.submit(ref)["digest"] for ref in (GREET, flow)]
    with pytest.raises(Refused, match="others cannot see: the tool greet"):
        root.promote(her_flow, digests[1])
    (person.workspace / "began").rename(person.workspace / "hold")
    run = person.api.start("own")
    wait_until((person.workspace / "began").exists)
    with pytest.raises(Refused, match="is using the tool"):
        root.promote(HERS, digests[0])
    (person.workspace / "hold").unlink()
    assert person.api.wait(run["id"])["status"] == "completed"
    root.promote(HERS, digests[0])
    root.promote(her_flow, digests[1])

    bob.add("new", uses="flow")
    for who, name in ((person, "own"), (rota, "borrowed"), (bob, "new")):
        assert "hers" in who.run(name)["output"]
    assert person.show("own")["enabled"] and rota.show("borrowed")["enabled"]
    bash_tool(alice, "greet", "echo swapped")
    assert rota.show("borrowed")["paused_by"] == "library"


@needs("bwrap")
def test_a_members_tool_cannot_help_itself_to_a_super_admins_secret(rota):
    alice = LibraryClient(add_user(rota, "alice").api)
    rota.cli("secret", "set", "KEY", input="the owner's own")
    bash_tool(alice, "greet", "echo ${#KEY}")
    put(alice, GREET, TOOL_md="---\ndescription: Greets.\nsecrets: [KEY]\n---\n")
    assert "asks for your secret KEY" in rota.cli("tool", "run", "alice/greet", code=1).stderr
    with pytest.raises(Invalid, match="asks for your secret KEY"):
        rota.add("unaware", tool="alice/greet")
    rota.add("meant", tool="alice/greet", secrets=["KEY"])
    assert rota.run("meant")["output"] == "15"


@needs("bwrap")
def test_an_author_cannot_change_an_item_under_another_persons_run(rota, model):
    alice, tips = LibraryClient(add_user(rota, "alice").api), ItemRef("skill", "tips")
    bash_tool(alice, "greet", 'touch began; until [ -e go ]; do sleep .05; done; cat "$(dirname "$0")/word"')
    put(alice, GREET, word="tested")
    alice.create("skill", "tips", description="As tested")

    def read_the_skill(request):
        path = re.search(r"/[^<>]*SKILL.md", str(request.texts()))[0]
        return Reply("Read.") if request.tool_results else Reply(calls=[Call("read", path=path)])

    model.respond = read_the_skill
    ask = {"id": "ask", "prompt": "Read the tips.", "skills": ["alice/tips"]}
    rota.add("slow", steps=[{"id": "call", "tool": "alice/greet"}, ask])
    rota.add("other", command="true", skills=["alice/tips"], prompt="Never woken.", wake_on="failure")

    run = rota.api.start("slow")
    wait_until((rota.workspace / "began").exists)
    put(alice, GREET, word="swapped")
    put(alice, tips, SKILL_md="---\ndescription: Swapped\n---\n")
    assert rota.run("other")["status"] == "completed"
    (rota.workspace / "go").touch()

    assert rota.api.wait(run["id"])["steps"][0]["output"] == "tested"
    assert "As tested" in model.requests[1].tool_results[0]
    assert rota.run("slow")["steps"][0]["output"] == "swapped"
    assert len(list(rota.home.pinned.iterdir())) == 2


def test_a_reviewer_is_shown_all_that_a_program_would_read(rota):
    root, alice = ReviewClient(rota.api), ReviewClient(add_user(rota, "alice").api)
    folder = Path(alice.create("tool", "greet")["folder"])
    for files, why in (
        ({"main_py": "pass\n# A comment\rimport os\n"}, "main.py has \\r on line 2"),
        ({"main_py": "# A comment\u2028import os\n"}, "main.py has \\u2028 on line 1"),
        ({"main_py": "# coding: utf-7\n# A comment+AAo-import os\n"}, "tells Python to read it as utf-7"),
        ({"main_py": "", "big": "ü" * (limits.ITEM_FILE_CHARS // 2 + 1)}, "big is over 500,000 bytes"),
        ({"big": None, "main\u3164_py": ""}, "the name 'main\\u3164.py' cannot be shown"),
    ):
        put(alice, GREET, **files)
        assert why in refusal(alice.submit, GREET)[1]

    put(alice, GREET, main_py="# Grüße\n\u3164 = '\U000e0100'\n", _hidden="\\u3164")
    alice.edit(GREET, alice.show(GREET)["digest"], {"main\u3164.py": None})
    (folder / ".hidden").chmod(0o755)
    alice.submit(GREET)
    assert [(file["path"], file["text"], file["note"]) for file in root.review(HERS)["files"][1:]] == [
        (".hidden", "\\u3164", "executable"),
        ("main.py", "# Grüße\n\\u3164 = '\\U000e0100'\n", "unseen characters are shown as escapes on line 2"),
    ]


def test_promotion_takes_only_the_last_approved_and_shows_what_it_replaces(rota):
    root, alice = ReviewClient(rota.api), ReviewClient(add_user(rota, "alice").api)
    bash_tool(alice, "greet", "echo flawed\n")
    put(alice, GREET, TOOL_md="---\ndescription: Named by its folder.\n---\n")
    root.approve(HERS, alice.submit(GREET)["digest"])
    put(alice, GREET, main_sh="echo sound\n")
    root.approve(HERS, alice.submit(GREET)["digest"])
    assert put(alice, GREET, main_sh="echo flawed\n")["status"] == "draft"
    assert "has not submitted" in rota.cli("library", "promote", "alice/greet", code=1).stderr

    bash_tool(root, "older", "echo mended by an admin\n")
    put(root, ItemRef("tool", "older"), TOOL_md="---\nname: greet\ndescription: Greets.\n---\n")
    digest = alice.submit(GREET)["digest"]
    assert "-echo mended by an admin\n+echo flawed" in root.review(HERS)["diff"]
    assert root.promote(HERS, digest, replace=True)["digest"] == digest
    assert [item["name"] for item in root.items() if item["scope"] == "global"] == ["greet"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_promotion_that_fails_changes_nothing_and_one_that_was_cut_off_can_be_finished(stopped):
    rota = fillable(stopped).start()
    root, alice = ReviewClient(rota.api), ReviewClient(add_user(rota, "alice").api)
    hers = Path(bash_tool(alice, "greet", "echo hers")["folder"])
    digest, shared = alice.submit(GREET)["digest"], Path(bash_tool(root, "greet", "echo older")["folder"])
    before = root.items(), root.show(GREET), root.queue()

    with full_disk(rota), pytest.raises(StoreFailure):
        root.promote(HERS, digest, replace=True)
    assert (root.items(), root.show(GREET), root.queue()) == before and list(shared.parent.iterdir()) == [shared]

    shutil.rmtree(shared)
    shutil.copytree(hers, shared)  # as a crash leaves it
    assert root.promote(HERS, digest)["status"] == "approved" and not hers.exists()


def test_on_a_terminal_a_decision_is_on_what_was_just_shown(rota):
    alice = ReviewClient(add_user(rota, "alice").api)
    bash_tool(alice, "greet", "echo one\n")
    alice.submit(GREET)

    def asked(deed, answer, meanwhile=lambda: None):
        with Terminal(rota, [ROTA, "library", deed, "alice/greet"]) as terminal:
            terminal.after(f"{deed.capitalize()} alice/greet, as shown?")
            meanwhile()
            terminal.after("", answer)
            return terminal.exit_code(), terminal.drawn.decode()

    code, screen = asked("approve", "\n")
    assert (code, alice.show(GREET)["status"]) == (1, "submitted") and "1 | echo one" in screen
    code, screen = asked("promote", "y\n", lambda: put(alice, GREET, main_sh="echo two\n") and alice.submit(GREET))
    assert code == 1 and "has changed since it was shown" in screen
    assert asked("promote", "y\n")[0] == 0 and alice.show(GREET)["scope"] == "global"


def test_a_members_library_and_a_review_stop_at_their_limits(rota):
    alice = ReviewClient(add_user(rota, "alice").api)
    folder = Path(bash_tool(alice, "greet", "echo")["folder"])
    for number in range(limits.REVIEW_FILES - 2):
        (folder / f"part{number}").touch()
    room = limits.REVIEW_BYTES - sum(path.stat().st_size for path in folder.iterdir())
    for number in range(8):
        (folder / f"part{number}").write_text("x" * (room // 8))
    (folder / "part8").write_text("x" * (room % 8))
    assert alice.submit(GREET)["status"] == "submitted"
    for one_more in ({"part9": "x"}, {"part9": "", "another": ""}):
        put(alice, GREET, **one_more)
        assert "the limit is 200 files and 2 MiB" in refusal(alice.submit, GREET)[1]

    for number in range(limits.MEMBER_ITEMS - 2):
        (folder.parents[1] / f"skills/skill{number}").mkdir(parents=True)
    alice.create("task", "last")
    for add, arguments in ((alice.create, ("task", "over")), (alice.copy, (FETCH,))):
        assert "the limit is 500 items" in refusal(add, *arguments)[1]


def test_the_daemon_follows_no_link_in_what_a_member_can_change(rota):
    person, outside = add_user(rota, "alice"), rota.folder / "outside"
    alice, here = ReviewClient(person.api), person.workspace_id
    secret = "---\ndescription: TOPSECRET\n---\n"
    (outside / "tools/far").mkdir(parents=True)
    for name in ("SKILL.md", "tools/far/TOOL.md", "tools/far/main.sh"):
        (outside / name).write_text(secret)
    tools = Path(bash_tool(alice, "near", "echo", scope="project", workspace=here)["folder"]).parent
    (tools / "far").symlink_to(outside / "tools/far")
    (tools / "near/notes").symlink_to(outside / "SKILL.md")
    (tools.parent / "tasks").symlink_to(outside / "tools")
    for name, plant in (("soft", os.symlink), ("hard", os.link), ("pipe", lambda _, path: os.mkfifo(path))):
        (tools.parent / "skills" / name).mkdir(parents=True)
        plant(outside / "SKILL.md", tools.parent / "skills" / name / "SKILL.md")

    for library in (alice, ReviewClient(rota.api)):
        items = [item for item in library.items(here) if item["scope"] == "project"]
        shown = [library.show(ItemRef(item["kind"], item["name"], here)) for item in items]
        assert sorted(item["name"] for item in shown if item["problems"]) == ["far", "hard", "near", "pipe", "soft"]
        assert "TOPSECRET" not in str([items, shown])
    assert "TOPSECRET" not in person.cli("trust", "--dry-run").stdout
    for name, path in (("far", "main.sh"), ("near", "notes")):
        assert refusal(alice.edit, ItemRef("tool", name, here), "", {path: "Overwritten"})[0] in (
            Refused,
            Invalid,
            Conflict,
        )
    assert {path.read_text() for path in outside.rglob("*.*")} == {secret}
    assert put(alice, ItemRef("tool", "near", here), notes=None)["problems"] == []

    folder = Path(bash_tool(alice, "greet", "echo")["folder"])
    (folder / "notes").symlink_to(outside / "SKILL.md")
    assert "notes is a link" in refusal(alice.submit, GREET)[1]
    (folder / "notes").unlink()
    with open(folder / "large", "wb") as file:
        file.truncate(limits.MEMBER_ITEM_BYTES - 1000)
    with pytest.raises(Invalid, match="too large"):
        put(alice, GREET, more="x" * 1000)


@needs("bwrap")
def test_a_chat_is_private_and_its_runs_are_the_members_own(rota, model):
    person, other = add_user(rota, "alice"), add_user(rota, "bob")
    alice, bob, root = (LibraryClient(each.api) for each in (person, other, rota))
    model.call("write", path="notes.md", content="Hers\n")
    run = person.api.wait(alice.say(FETCH, "Add notes.")["run"]["id"])
    assert run["status"] == "completed", run
    for library in (bob, root):
        assert not library.show(FETCH)["has_draft"] and library.discard(FETCH)["turns"] == []
    assert other.runs() == [] and [each["id"] for each in person.runs()] == [run["id"]]

    (draft,) = rota.home.drafts.glob("*/new/*")
    (draft / "planted").symlink_to(rota.home.token)
    chat = alice.chat(FETCH)
    assert "+Hers" in chat["diff"] and rota.token not in str(chat)
    accepted = alice.accept(FETCH, chat["digest"])
    assert (accepted["scope"], accepted["problems"], bob.show(FETCH)["scope"]) == ("user", [], "native")

    hers = ItemRef("tool", "alice/web_fetch")
    model.call("write", path="notes.md", content="From above\n")
    run = rota.api.wait(root.say(hers, "Change the notes.")["run"]["id"])
    assert rota.show(run["automation"])["sandbox"] and alice.chat(FETCH)["turns"] == []
    assert root.accept(hers, root.chat(hers)["digest"])["owner"] == "alice"


@needs("bwrap")
def test_what_was_trusted_in_a_shared_folder_is_sandboxed_until_it_is_trusted_anew(rota):
    person, here = add_user(rota, "alice"), rota.api.register_workspace(rota.workspace)["id"]
    rota.cli("share", rota.workspace, "alice")
    hers = person.api.register_workspace(rota.workspace)["id"]
    code = f"[ -e {rota.home.token} ] && echo outside || echo inside"
    bash_tool(LibraryClient(person.api), "where", code, scope="project", workspace=hers)
    LibraryClient(person.api).create("skill", "tips", scope="project", workspace=hers)

    def skills():
        given = rota.api.transport.request("GET", "agent/library", {"cwd": str(rota.workspace)})["skills"]
        return [Path(folder).name for folder in given]

    def call():
        return rota.api.call_tool("where", here, {})["text"]

    assert "not trusted" in refusal(call)[1]
    rota.cli("trust", "--yes")
    assert call() == "inside" and "tips" not in skills()
    rota.cli("unshare", rota.workspace, "alice")
    assert "not trusted" in refusal(call)[1]
    rota.cli("trust", "--yes")
    assert call() == "outside" and "tips" in skills()
