import subprocess

import pytest

from rota.client import Client
from rota.client.library import LibraryClient
from rota.core.errors import Conflict, Forbidden, Invalid
from rota.core.library_views import ItemRef


def test_items_are_made_edited_run_and_removed_by_people_only(rota):
    library, agent = LibraryClient(rota.api), LibraryClient(Client(rota.home, as_agent=True))
    for kind in ("skill", "tool", "task"):
        assert library.create(kind, f"my{kind}")["problems"] == []
    rota.cli("library", "new", "workflow", "hi", "--scope", "project")
    text = rota.json("library", "show", "hi")["files"][0]["text"].replace("Hello", "Bye")
    assert rota.json("library", "edit", "hi", "--from", "-", input=text)["state"] == "active"
    assert rota.json("task", "run", "hi", "-i", "who=you")["output"].strip() == "Bye, you"

    ref = ItemRef("tool", "web_search")
    native = library.show(ref)
    copy = library.edit(ref, native["digest"], {"main.py": "def execute(:"})
    assert (copy["scope"], copy["shadows"]) == ("global", ["native"])
    assert "main.py, line 1" in rota.cli("library", "check", code=1).stdout
    with pytest.raises(Conflict):
        library.edit(ref, native["digest"], {"a": ""})
    with pytest.raises(Invalid):
        library.edit(ref, copy["digest"], {"../a": ""})
    with pytest.raises(Forbidden):
        agent.edit(ref, copy["digest"], {"a": ""})
    assert rota.json("settings", "set", "fetch-allow", "a.test, b.test")["fetch_allow"] == ["a.test", "b.test"]
    assert rota.json("settings", "unset", "fetch_allow")["fetch_allow"] == []
    assert rota.json("library", "chat", "mytask", "Look at it.")["turns"][0]["run"]["status"] == "completed"
    assert rota.json("library", "chat", "mytask", "--discard")["turns"] == []
    library.remove(ref)
    assert library.show(ref) == native


def test_pi_is_confined_to_a_draft_until_it_is_accepted(rota, model):
    library, ref = LibraryClient(rota.api), ItemRef("task", "mine")
    folder = library.create("task", "mine")["folder"]
    model.call("read", path=str(rota.home.token))
    model.call("write", path=f"{folder}/out.md", content="x")
    model.call("write", path="../../turns.json", content="x")
    model.call("write", path="notes.md", content="Kept\n")
    for message in ("First wish", "Second wish"):
        assert rota.api.wait(library.say(ref, message)["run"]["id"])["status"] == "completed"
    assert ["outside the workspace" in text for text in model.requests[4].tool_results] == [True, True, True, False]
    assert "First wish" in model.requests[-1].prompt
    chat = library.chat(ref)
    assert "+Kept" in chat["diff"] and len(library.show(ref)["files"]) == 1
    with pytest.raises(Forbidden):
        LibraryClient(Client(rota.home, as_agent=True)).accept(ref, chat["digest"])
    assert [file["path"] for file in library.accept(ref, chat["digest"])["files"]] == ["TASK.md", "notes.md"]
    assert rota.api.all_automations() == rota.api.workspaces() == rota.api.notices(unread=True)["items"] == []


def test_a_pack_is_installed_at_the_commit_that_was_shown(rota):
    library, source = LibraryClient(rota.api), rota.folder / "acme/kit"
    (skill := source / "skills/neat").mkdir(parents=True)

    def commit(words):
        (skill / "SKILL.md").write_text(f"---\ndescription: {words}\n---\n")
        script = "git init; git add .; git -c user.name=T -c user.email=t@example.org commit -m x"
        subprocess.run(["bash", "-ec", script], cwd=source, check=True, capture_output=True)

    commit("One")
    shown = library.offer(str(source))["pack"]["commit"]
    commit("Two")
    with pytest.raises(Conflict):
        library.install(str(source), shown)
    assert "skill neat: Two" in rota.cli("library", "install", source).stdout
    commit("Three")
    assert "+description: Three" in rota.cli("library", "update", "acme/kit").stdout
    (skill / "out").symlink_to(rota.home.token)
    commit("Four")
    with pytest.raises(Invalid, match="is a link"):
        library.offer_update("acme/kit")
    with pytest.raises(Invalid, match="not a git address"):
        library.offer("--upload-pack=true")
    assert library.show(ItemRef("skill", "neat", pack="acme/kit"))["description"] == "Three"
    library.uninstall("acme/kit")
    assert list(rota.home.packs.iterdir()) == []
