from functools import partial

import folders
import pytest


@pytest.fixture
def git(rota):
    git = partial(folders.git, rota.workspace)
    (rota.workspace / "lib").mkdir()
    (rota.workspace / "lib/code.txt").write_text("old\n")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    return git


def test_an_agents_changes_end_on_a_branch_and_the_checkout_is_left_alone(rota, model, git):
    (rota.workspace / "lib/code.txt").write_text("mine, not committed\n")
    rota.add("Tidy up!", prompt="Tidy.", tier="suggest", worktree=True, check="grep -q new lib/code.txt")
    model.call("edit", path="lib/code.txt", edits=[{"oldText": "old", "newText": "new"}])
    model.call("write", path="added.txt", content="added\n")
    model.call("read", path=str(rota.workspace / "lib/code.txt"))
    model.call("read", path="../../token")

    run = rota.run("Tidy up!")

    assert (run["status"], run["checked"], run["branch"]) == ("completed", True, f"rota/tidy-up/{run['id']}")
    assert git("show", f"{run['branch']}:lib/code.txt") == "new"
    assert git("status", "--porcelain", "--branch") == "## main\n M lib/code.txt"
    assert len(git("worktree", "list").splitlines()) == 1
    assert all("outside the workspace" in result for result in model.requests[-1].tool_results[2:])
    diff = rota.cli("diff", run["id"]).stdout
    assert "-old\n+new" in diff
    assert "+added" in diff
    assert run["branch"] in rota.api.notices()["items"][0]["body"]


def test_a_check_that_is_edited_in_the_worktree_does_not_count(rota, model, git):
    rota.add("tidy", prompt="Tidy.", tier="suggest", worktree=True, check="cd lib && sh code.txt")
    model.call("write", path="lib/code.txt", content="true")

    run = rota.run("tidy")

    assert (run["status"], run["reason"], run["checked"]) == ("completed", "check_edited", False)


def test_rotas_home_stays_out_of_reach_from_a_worktree(rota, model, git):
    rota.add("look", prompt="Look.", worktree=True, allow_paths=[str(rota.folder)])
    model.call("read", path=str(rota.home.token))

    rota.run("look")

    assert "belongs to Rota" in model.requests[1].tool_results[0]


def test_an_unchanged_worktree_leaves_nothing(rota, git):
    rota.add("look", workspace=rota.workspace / "lib", command="cat code.txt; pwd", worktree=True)

    run = rota.run("look")

    assert run["output"] == f"old\n{rota.home.worktrees / run['id']}/lib"
    assert run["branch"] is None
    assert git("branch", "--format=%(refname:short)") == "main"
    assert list(rota.home.worktrees.iterdir()) == []
    assert "has no diff" in rota.cli("diff", run["id"], code=1).stderr


def test_changes_are_kept_when_the_run_fails_or_commits_them_itself(rota, git):
    commit = "git -c user.name=A -c user.email=a@example.org commit -qam Mine"
    rota.add("half", command=f"echo one > lib/code.txt; {commit}; echo two > more.txt; exit 1", worktree=True)

    run = rota.run("half")

    assert run["status"] == "failed"
    assert git("log", "--format=%s", run["branch"]).splitlines()[1:] == ["Mine", "Start"]
    assert git("show", f"{run['branch']}:more.txt") == "two"


def test_changes_are_kept_across_a_crash(rota, git):
    rota.add("slow", command=f"echo work > more.txt; echo $$ > {rota.workspace}/pid; sleep 60", worktree=True)
    rota.api.start("slow")
    rota.pid_in("pid")

    rota.kill()
    run = rota.start().runs()[0]

    assert run["status"] == "unknown"
    assert git("show", f"{run['branch']}:more.txt") == "work"


def test_a_hook_that_the_run_wrote_is_not_run(rota, git):
    git("config", "core.hooksPath", "hooks")
    hook = f"mkdir hooks; printf '#!/bin/sh\\ntouch {rota.workspace}/hooked' > hooks/pre-commit; chmod +x hooks/*"
    rota.add("sly", command=hook, worktree=True)

    assert rota.run("sly")["branch"]
    assert not (rota.workspace / "hooked").exists()


def test_a_folder_that_is_no_repository_is_refused(rota):
    refused = rota.cli("add", "job", "--command", "true", "--worktree", code=1)

    assert "worktree: A worktree needs a git repository with a commit" in refused.stderr


def test_a_repository_that_the_run_made_inside_its_worktree_is_not_lost(rota, git):
    commit = "git -c user.name=Run -c user.email=run@example.org commit -qm Work"
    rota.add("job", command=f"git init -q inner; cd inner; echo work > file; git add .; {commit}", worktree=True)

    run = rota.run("job")

    kept = rota.home.worktrees / run["id"]
    assert (kept / "inner/file").read_text() == "work\n"
    assert (run["status"], run["reason"]) == ("failed", "worktree")
    assert str(kept) in run["error"]
