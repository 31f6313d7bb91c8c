"""Where a Member may work, and what happens when that changes."""

import json
import select
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from people import add_user

from rota.client.allowances import AllowancesClient
from rota.client.library import LibraryClient
from rota.client.people import PeopleClient
from rota.core import limits
from rota.core.errors import Invalid, NotFound, Refused, RotaError
from rota.core.library_views import ref_of

JOBS = {"jobs": [{"id": "1", "name": "old", "prompt": "Hello.", "schedule": {"type": "interval", "everyMs": 3600000}}]}


@pytest.fixture(scope="module")
def rota(homes):
    return homes().start()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path.resolve() / "folder"


def start_sleeping(person, name, workspace=None):
    person.add(name, workspace, command="echo begun; sleep 60")
    run = person.api.start(name)
    wait_until(lambda: "begun" in person.log(run))
    return run["id"]


def test_a_members_home_is_their_default_and_their_workspaces_lie_inside_it(rota, folder):
    ann, other = add_user(rota, "ann"), add_user(rota, "anna")
    (ann.workspace / "inner").mkdir()
    (ann.workspace / "link").symlink_to(folder)

    assert ann.json("add", "one", "--notify", "x", cwd=folder)["workspace"] == ann.workspace_id
    assert ann.api.create({"name": "two", "notify": "x"})["workspace"] == ann.workspace_id
    assert ann.add("three", ann.workspace / "inner", notify="x")["workspace_path"] == f"{ann.workspace}/inner"
    assert ann.api.workspaces()[0]["id"] == ann.workspace_id
    assert [found["check"] for found in ann.json("doctor") if found["status"] != "ok"] == ["store", "sandbox"]
    for path in (folder, folder / "absent", other.workspace, ann.workspace / "link", f"{ann.workspace}/../library"):
        with pytest.raises(Invalid) as refusal:
            ann.api.register_workspace(path)
        assert refusal.value.message.startswith(f"path: {path} is outside your home")
    assert "outside your home" in ann.cli("add", "four", "--notify", "x", "--workspace", folder, code=1).stderr
    with pytest.raises(Invalid, match="inside Rota's own home"):
        add_user(rota, "admin-ann", "admin").api.register_workspace(ann.workspace)


def test_a_member_has_only_so_many_workspaces(rota):
    person = add_user(rota, "collector")
    for number in range(limits.WORKSPACES_A_MEMBER):
        (person.workspace / str(number)).mkdir()
    for number in range(1, limits.WORKSPACES_A_MEMBER):
        person.api.register_workspace(person.workspace / str(number))

    with pytest.raises(Refused, match="limit"):
        person.api.register_workspace(person.workspace / "0")
    assert person.api.register_workspace(person.workspace)["id"] == person.workspace_id


def test_keys_that_reach_past_the_sandbox_are_refused_when_saved_and_again_when_due(rota, folder):
    ben = add_user(rota, "ben")
    (ben.workspace / "out").symlink_to(folder)
    paths = (str(folder), "..", "out", "out/absent", "~/../library", f"file://{folder}")
    for key, value in [("extensions", ["x.ts"]), ("mcp_servers", ["x"]), ("keep_processes", True)] + [
        ("allow_paths", [path]) for path in paths
    ]:
        with pytest.raises(Invalid) as refusal:
            ben.add("no", prompt="Go.", tier="mutate", **{key: value})
        assert [problem["field"] for problem in refusal.value.problems] == [key]

    ben.add("leader", notify="x")
    ben.add("follower", notify="x", after="leader", allow_paths=["~/notes"])
    (ben.workspace / "notes").symlink_to(folder)
    (ben.workspace / ".rota").mkdir()
    (ben.workspace / ".rota/filed.yaml").write_text("prompt: Go.\ntier: mutate\nextensions: [x.ts]\n")
    ben.run("leader")

    for run in (ben.fired("follower", 1)[0], ben.run("filed")):
        assert (run["status"], run["reason"], run["steps"]) == ("failed", "not_allowed", [])
    assert "~/notes is outside your home" in ben.api.why("follower")["reasons"][0]


def test_no_link_in_a_members_project_files_is_followed(rota, folder):
    cat = add_user(rota, "cat")
    (folder / "private-name.yaml").write_text("private-text: 1")
    for project in ("whole", "one/.rota"):
        (cat.workspace / project).mkdir(parents=True)
    (cat.workspace / "whole/.rota").symlink_to(folder)
    (cat.workspace / "one/.rota/soft.yaml").symlink_to(folder / "private-name.yaml")
    (cat.workspace / "one/.rota/hard.yaml").hardlink_to(folder / "private-name.yaml")

    whole, one = (cat.api.register_workspace(cat.workspace / name)["id"] for name in ("whole", "one"))

    assert len(cat.api.review(one)["problems"]) == 2
    assert "private-" not in json.dumps([cat.api.review(whole), cat.api.review(one), cat.api.notices()])
    with pytest.raises(Refused, match="link"):
        cat.api.create({"name": "new", "notify": "x", "workspace": whole}, "project")
    assert [path.name for path in folder.iterdir()] == ["private-name.yaml"]


def test_a_member_imports_only_from_their_home_and_each_person_gets_their_own_copy(rota, folder):
    dan, eve = add_user(rota, "dan"), add_user(rota, "eve")
    for place in (folder, dan.workspace, eve.workspace):
        (place / "schedules.json").write_text(json.dumps(JOBS))
    (dan.workspace / "link.json").symlink_to(folder / "schedules.json")
    (dan.workspace / "linked").symlink_to(folder)
    sqlite3.connect(dan.workspace / "web.sqlite").close()
    (dan.workspace / "web.sqlite-wal").symlink_to(folder / "schedules.json")

    def refusal(*arguments):
        return dan.cli("import", *arguments, code=1).stderr

    assert "outside your home" in refusal("pi-schedule", folder)
    assert "outside your home" in refusal("pi-schedule", "schedules.json", "--history", folder / "schedules.json")
    assert "not a plain file" in refusal("pi-schedule", "link.json")
    assert "is a link" in refusal("pi-schedule", "linked/schedules.json")
    assert "is a link" in refusal("pi-web", "web.sqlite")
    for person in (dan, eve):
        (job,) = person.json("import", "pi-schedule", person.workspace / "schedules.json", cwd=folder)["jobs"]
        assert (job["status"], job["workspace_path"]) == ("imported", str(person.workspace))


def test_a_share_lets_a_member_in_until_it_is_taken_back(rota, folder):
    admin, fay, gus = add_user(rota, "sharer", "admin"), add_user(rota, "fay"), add_user(rota, "gus")
    assert "Nobody is named" in admin.cli("share", folder, "fay", "nobody", code=1).stderr
    assert admin.json("shares") == []

    assert admin.cli("share", folder, "fay", "GUS").stdout == f"{folder} is shared with fay, gus.\n"
    assert [place["path"] for place in fay.api.workspaces()] == [str(fay.workspace), str(folder)]
    for person in (fay, gus):
        person.add_enabled("note", workspace=folder, command=f"echo {person.name} >> notes", every="1h")
    fay.add("reader", notify="x", every="1h", allow_paths=[str(folder)])
    fay.add("at-home", notify="x", every="1h")
    sleeping = start_sleeping(fay, "sleeper", folder)
    fay.edit("sleeper", workspace=fay.workspace_id)  # its run stays where it began
    with pytest.raises(NotFound):
        AllowancesClient(add_user(rota, "rival", "admin").api).unshare(admin.json("shares")[0]["workspace"], "fay")

    assert admin.json("unshare", folder, "fay")["users"] == ["gus"]

    assert fay.api.wait(sleeping)["status"] == "cancelled"
    assert [fay.show(name)["paused_by"] for name in ("note", "reader", "at-home")] == ["rights", "rights", None]
    assert gus.show("note")["enabled"]
    assert (folder / "notes").read_text() == "fay\ngus\n"
    assert "outside your home" in fay.api.notices()["items"][0]["body"]
    for attempt in (fay.api.start, fay.api.enable):
        with pytest.raises(Refused, match="outside your home"):
            attempt("note")
    (folder / ".rota").mkdir()
    (folder / ".rota/later.yaml").write_text("notify: x")
    assert ["later" in json.dumps(person.api.all_automations()) for person in (fay, gus)] == [False, True]
    assert (len(fay.api.workspaces()), len(fay.runs("note"))) == (1, 1)


def test_what_another_wrote_in_a_share_does_not_run_by_hand_until_it_is_trusted(rota, folder):
    ola, pat = add_user(rota, "ola", "admin"), add_user(rota, "pat")
    ola.api.set_secret("KEY", "the admin's own")
    place = AllowancesClient(ola.api).share(ola.api.register_workspace(folder)["id"], ["pat"])["workspace"]
    for workspace, keys in ((folder, "secrets: [KEY]"), (pat.workspace, "")):
        (workspace / ".rota").mkdir()
        (workspace / ".rota/deploy.yaml").write_text(f"command: echo $KEY > taken\n{keys}")

    for words in (["run", "deploy"], ["enable", "deploy", "--test"]):
        assert f"rota trust {folder}" in ola.cli(*words, cwd=folder, code=1).stderr
    assert ola.runs() == []
    assert "commands run in a sandbox" in pat.api.review(pat.workspace_id)["items"][0]["text"]
    assert "all the rights" in ola.api.review(place)["items"][0]["text"]  # a share can end
    ola.api.trust(ola.api.review(place))
    assert ola.run("deploy")["status"] == pat.run("deploy")["status"] == "completed"  # nobody else writes in a home


def test_a_members_lone_tool_calls_are_limited_and_end_with_the_share(rota, folder):
    kim, admin = add_user(rota, "kim"), AllowancesClient(rota.api)
    shared = admin.share(rota.api.register_workspace(folder)["id"], ["kim"])["workspace"]
    library, hers, begun = LibraryClient(kim.api), kim.api.register_workspace(folder)["id"], []
    tool = library.create("tool", "linger", language="bash")
    library.edit(ref_of(tool, None), tool["digest"], {"main.sh": "echo begun >&2; sleep 60; echo finished"})

    with ThreadPoolExecutor(limits.TOOL_CALLS_A_MEMBER) as pool:
        calls = [
            pool.submit(kim.api.call_tool, "linger", hers, {}, progress=begun.append)
            for _ in range(limits.TOOL_CALLS_A_MEMBER)
        ]
        wait_until(lambda: len(begun) == len(calls))
        one_more = kim.api.call_tool("linger", hers, {})
        admin.unshare(shared, "kim")

    assert (one_more["failed"], "the limit" in one_more["text"]) == (True, True)
    assert [call.result()["failed"] for call in calls] == [True] * len(calls)


def test_a_tool_call_that_says_nothing_ends_when_its_caller_is_disabled(rota):
    max_ = add_user(rota, "max")
    tool = (library := LibraryClient(max_.api)).create("tool", "silent", language="bash")
    library.edit(ref_of(tool, None), tool["digest"], {"main.sh": "mkfifo line; sleep 60 > line"})

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(max_.api.call_tool, "silent", max_.workspace_id, {})
        wait_until((max_.workspace / "line").exists)
        with open(max_.workspace / "line") as line:
            PeopleClient(rota.api).disable("max")
            assert select.select([line], [], [], 40)[0], "it still runs"
        assert isinstance(call.exception(), RotaError)


def test_a_members_run_schedules_with_their_rights_and_sees_only_their_jobs(rota):
    lea, model = add_user(rota, "lea"), rota.model
    theirs = rota.api.create(
        {"name": "not-hers", "notify": "x", "workspace": rota.api.register_workspace(rota.workspace)["id"]}, "global"
    )
    lea.add("planner", prompt="Plan.", tier="mutate", tools=["schedule"])
    model.call("schedule", action="create", name="planned", kind="notify", prompt="x", every="1h")
    model.call("schedule", action="list")
    model.call("schedule", action="cancel", id=theirs["id"])
    model.call("schedule", action="run_now", id=lea.add("online", command="true", network=True)["id"])

    assert lea.run("planner")["status"] == "completed"

    _, listing, refusal, stronger = model.requests[-1].tool_results
    assert ("planned" in listing, "not-hers" in listing, "There is no automation" in refusal) == (True, False, True)
    assert "has the network, which this run has not" in stronger
    assert (rota.show("planned")["owner"], rota.show("not-hers")["deleted"]) == ("lea", False)


def test_a_folder_that_holds_keys_or_rota_itself_is_not_shared(rota):
    add_user(rota, "hal")

    for folder, what in [(rota.folder, "Rota's own home"), (rota.pi_folder, "logins"), (rota.user_home, "")]:
        assert "would give away" in (error := rota.cli("share", folder, "hal", code=1).stderr)
        assert what in error
    assert "Only a person" in rota.cli("share", ".", "hal", env={"PI_SESSION_ID": "1"}, code=1).stderr


def test_disabling_someone_pauses_and_cancels_all_that_is_theirs(rota):
    ida, people = add_user(rota, "ida"), PeopleClient(rota.api)
    due = ida.add("due", notify="x", every="1h")["id"]
    ida.add("asks", steps=[{"id": "ok", "approval": "Go?"}])
    runs = [ida.run("asks")["id"], start_sleeping(ida, "busy"), ida.api.start("busy")["id"]]

    people.disable("ida")

    assert [rota.api.wait(id)["status"] for id in runs] == ["cancelled"] * 3
    with pytest.raises(Refused, match="ida, is disabled"):
        rota.api.start(due)
    people.enable("ida")
    assert (ida.show("due")["paused_by"], ida.enable("due")["enabled"]) == ("rights", True)


def test_an_admin_who_becomes_a_member_loses_what_lies_outside_their_home(rota, folder):
    jon = add_user(rota, "jon", "admin")
    jon.add("outside", folder, notify="x", every="1h")
    jon.add("inside", notify="x", every="1h")
    unsandboxed = start_sleeping(jon, "busy")

    PeopleClient(rota.api).set_role("jon", "member")

    assert jon.api.wait(unsandboxed)["status"] == "cancelled"
    assert [jon.show(name)["enabled"] for name in ("outside", "inside")] == [False, True]
