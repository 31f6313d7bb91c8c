import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from folders import write

from rota.client import Client
from rota.client.library import LibraryClient
from rota.core.errors import Conflict, Forbidden, Invalid, Refused
from rota.core.library_views import ItemRef

SKILL = "---\ndescription: Neat\n---\n"


def test_every_starter_passes_its_check_and_runs(rota, model):
    library, workspace = LibraryClient(rota.api), rota.api.register_workspace(rota.workspace)["id"]
    for language in ("python", "bash", "typescript"):
        library.create("tool", f"in-{language}", language=language, description='Says: "hi" # really')
        assert rota.cli("tool", "run", f"in_{language}").stdout.strip() == "Hello, world"
    for kind in ("skill", "task", "workflow"):
        library.create(kind, f"a-{kind}")
    assert "none with problems" in rota.cli("library", "check").stdout

    with pytest.raises(Invalid, match="whom"):
        library.run_task("a-workflow", workspace, {"whom": "you"})
    assert rota.api.all_automations() == []
    assert rota.api.wait(library.run_task("a-workflow", workspace)["id"])["output"].strip() == "Hello, world"
    steps = "steps:\n  - {id: greet, tool: in_python, with: {who: all}}\n"
    write(rota.home.library / "tasks/headless/TASK.md", f"---\ndescription: Greets\n{steps}---\n")
    assert "Hello, all" in rota.cli("task", "run", "headless").stdout
    assert model.requests == []

    model.answer("Five lines.")
    run = rota.json("task", "run", "a-task", "-i", "path=some/where")
    assert (run["status"], run["output"]) == ("completed", "Five lines.")
    assert "some/where" in model.requests[0].prompt and not {"bash", "write"} & set(model.requests[0].tools)
    rota.add("skilled", prompt="Go.", skills=["a-skill"])
    assert rota.run("skilled")["status"] == "completed"
    assert "Say here what this skill covers" in "".join(model.requests[-1].texts("system", "developer"))


def test_a_check_gives_the_line_of_a_syntax_error_in_each_language(rota):
    library = LibraryClient(rota.api)
    for language, file, code in (
        ("python", "main.py", "\ndef execute(:\n"),
        ("bash", "main.sh", "\nfi\n"),
        ("typescript", "index.ts", "\nexport const execute: = 3;\n"),
    ):
        made = library.create("tool", f"in_{language}", language=language)
        broken = library.edit(ItemRef("tool", made["name"]), made["digest"], {file: code})
        assert re.search(rf"{file}[,:] line 2", *broken["problems"])
    sound = "\ufeffimport { a } from './a';\r\nenum Mode { One }\r\nexport const execute = async (id: string) => a;\r\n"
    assert library.edit(ItemRef("tool", "in_typescript"), broken["digest"], {file: sound})["problems"] == []


def test_a_bash_tool_with_carriage_returns_says_so_and_is_not_run(rota):
    script = Path(LibraryClient(rota.api).create("tool", "hello", language="bash")["folder"], "main.sh")
    for text in ("#!/bin/bash\recho hello\r", "#!/bin/bash\necho hello\r\n"):
        script.write_bytes(text.encode())
        for command in ("library check hello", "tool run hello"):
            said = rota.cli(*command.split(), code=1)
            assert "save it with LF line ends" in said.stdout + said.stderr

    rota.cli("library", "edit", "hello", "main.sh", "--from", "-", input="#!/bin/bash\recho hello\r\n")
    assert rota.cli("tool", "run", "hello").stdout == "hello\n"


def test_an_agents_shell_can_look_but_not_change_or_run(rota):
    library, agent = LibraryClient(rota.api), LibraryClient(Client(rota.home, as_agent=True))
    made, ref = library.create("workflow", "mine"), ItemRef("workflow", "mine")
    workspace = rota.api.register_workspace(rota.workspace)["id"]
    for deed in (
        lambda: agent.create("tool", "other"),
        lambda: agent.remove(ref),
        lambda: agent.say(ref, "Change it."),
        lambda: agent.discard(ref),
        lambda: agent.run_task("mine", workspace),
        lambda: agent.offer(str(rota.folder)),
        lambda: agent.install(str(rota.folder), "0" * 40),
        lambda: agent.uninstall("acme/kit"),
    ):
        with pytest.raises(Forbidden, match="Only a person"):
            deed()
    assert "Only a person" in rota.cli("task", "run", "mine", env={"PI_SESSION_ID": "1"}, code=1).stderr
    assert agent.show(ref) == made and rota.runs() == []


def test_the_list_tells_untrusted_shadowed_and_broken_items_apart(rota):
    library, workspace = LibraryClient(rota.api), rota.api.register_workspace(rota.workspace)["id"]
    for root in (rota.workspace / ".rota", rota.home.user_library("owner"), rota.home.library):
        write(root / "skills/neat/SKILL.md", SKILL)
    write(rota.home.library / "tasks/neat/TASK.md", "No front matter")
    write(rota.home.library / "tasks/up/TASK.md", "---\nname: ../../up\ndescription: Up\n---\nGo.\n")
    listed = rota.cli("library", "list", "--search", "neat")
    rows = ["skill +project +untrusted", "skill +user +active, shadows global", "shadowed by user", "global +broken"]
    assert re.search(".*".join(rows), listed.stdout, re.S) and "TASK.md, line 1" in listed.stderr
    assert library.show(ItemRef("task", "up"))["state"] == "broken"

    ref = ItemRef("skill", "neat", workspace)
    assert library.edit(ref, library.show(ref)["digest"], {"a": ""})["state"] == "untrusted"
    assert "skill:neat or task:neat" in rota.cli("library", "rm", "neat", code=1).stderr
    assert "The global one is used now" in rota.cli("library", "rm", "skill:neat", "--scope", "user").stdout
    assert "description: Neat" in rota.cli("library", "show", "skill:neat", "--scope", "global").stdout
    with pytest.raises(Conflict, match="already"):
        library.create("skill", "neat")
    for name in ("../up", ".hidden", "_hidden", "a/b"):
        for kind in ("tool", "task"):
            with pytest.raises(Invalid):
                library.create(kind, name)


def test_nothing_is_shown_or_written_through_a_link(rota):
    library, workspace = LibraryClient(rota.api), rota.api.register_workspace(rota.workspace)["id"]
    private = write(rota.folder / "outside/private", "Private")
    folder = write(rota.workspace / ".rota/skills/neat/SKILL.md", SKILL).parent
    for name, target in (("file", private), ("folder", private.parent), (f".SKILL.md.{rota.process.pid}", private)):
        (folder / name).symlink_to(target)
    item = library.show(ref := ItemRef("skill", "neat", workspace))
    assert [file["text"] for file in item["files"]] == [SKILL, None, None, None]
    for changes in ({"file": "x"}, {"folder/new": "x"}, {"folder/private": None}, {str(private): "x"}, {"a": "\ud800"}):
        with pytest.raises(Invalid):
            library.edit(ref, item["digest"], changes)
    library.edit(ref, item["digest"], {"SKILL.md": SKILL + "More\n", "file": None})
    assert private.read_text() == "Private"
    library.remove(ref)

    write(private.parent / "far/SKILL.md", SKILL)
    folder.parent.rmdir()
    folder.parent.symlink_to(private.parent)
    far = ItemRef("skill", "far", workspace)
    for deed in (
        lambda: library.edit(far, library.show(far)["digest"], {"a": ""}),
        lambda: library.remove(far),
        lambda: library.create("skill", "new", scope="project", workspace=workspace),
    ):
        with pytest.raises(Refused, match="leads out of the project"):
            deed()
    assert sorted(path.name for path in private.parent.rglob("*")) == ["SKILL.md", "far", "private"]


def test_the_global_copy_of_a_tool_with_links_still_runs(stopped):
    folder = write(stopped.folder / "tools/linked/TOOL.md", "---\ndescription: Linked\n---\n").parent
    write(folder / "main.py", "import far, near\ndef execute(params, progress): return far.WORD + near.WORD\n")
    (folder / "far.py").symlink_to(f"../../{write(stopped.folder / 'shared.py', 'WORD = str(1)').name}")
    (folder / "near.py").symlink_to(write(folder / "own.py", "WORD = '2'"))
    stopped.env["PI_TOOLS_DIRS"] = str(folder.parent)
    library, ref = LibraryClient(stopped.start().api), ItemRef("tool", "linked")
    assert library.edit(ref, library.show(ref)["digest"], {"own.py": "WORD = '3'"})["scope"] == "global"
    assert stopped.cli("tool", "run", "linked").stdout.strip() == "13"
    assert (folder / "own.py").read_text() == "WORD = '2'"


def test_what_is_typed_in_an_editor_is_saved_or_kept(rota):
    folder = Path(LibraryClient(rota.api).create("tool", "mine")["folder"])
    (kept := rota.folder / "kept").mkdir()

    def edit(script, *arguments, code=0):
        editor = write(rota.folder / "editor", f"#!/bin/sh\n{script}\n")
        editor.chmod(0o755)
        return rota.cli("library", "edit", *arguments, code=code, env={"EDITOR": str(editor), "TMPDIR": str(kept)})

    edit('sed -i s/Hello/Bye/ "$1"', "mine", "./main.py")
    assert "Bye" in (folder / "main.py").read_text()
    edit("true", "web_search")
    assert list(kept.iterdir()) == [] and list(folder.parent.iterdir()) == [folder]
    for then in (f"touch {folder}/meanwhile", "exit 1"):
        refusal = edit(f'echo Typed > "$1"; {then}', "mine", code=1).stderr
        (copy,) = kept.iterdir()
        assert f"kept in {copy}" in refusal and copy.read_text() == "Typed\n"
        copy.unlink()
    assert "has problems" in edit('echo Typed > "$1"', "mine", code=1).stderr
    assert (folder / "TOOL.md").read_text() == "Typed\n"


def test_a_setting_reaches_tools_at_once_and_outlives_a_restart(rota):
    library, url = LibraryClient(rota.api), "http://search.test/searx"
    made = library.create("tool", "echo", language="bash")
    library.edit(ItemRef("tool", "echo"), made["digest"], {"main.sh": 'echo "${PI_SEARXNG_URL-none}"'})
    rota.cli("settings", "set", "searxng_url", url)
    assert rota.cli("tool", "run", "echo").stdout.strip() == url
    with pytest.raises(Invalid, match="searxng_url"):
        rota.api.change_settings({"searxng_url": "search"})
    with pytest.raises(Forbidden, match="Only a person"):
        Client(rota.home, as_agent=True).change_settings({"searxng_url": None})
    assert url in rota.restart().cli("settings").stdout
    rota.cli("settings", "unset", "searxng_url")
    assert rota.cli("tool", "run", "echo").stdout.strip() == "none"


def test_the_daemon_answers_during_the_first_read_of_a_thousand_items(rota):
    for number in range(1000):
        write(rota.home.library / f"skills/s{number}/SKILL.md", SKILL)
    answers = 0
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(LibraryClient(Client(rota.home)).items, None, "skill", "neat")
        while not listing.done():
            answers += bool(rota.api.health())
    assert len(listing.result()) == 1000
    assert answers > 5  # a daemon that was blocked would answer once or twice
