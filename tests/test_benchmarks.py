"""The benchmarks work. What they measure is not judged here."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual.sentences import as_written

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
@pytest.mark.long
@pytest.mark.timeout(400)
def test_a_quick_run_measures_every_group_and_judges_each_target(cache_dir):
    argv = [sys.executable, *as_written("uv run python -m benchmarks --quick")[3:]]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    modules = {file.stem for file in (ROOT / "benchmarks/groups").glob("[a-z]*.py")}
    assert {line.partition(":")[0] for line in done.stderr.splitlines()} == modules
    _, _, baseline, *rows = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("|")]
    assert baseline[0].startswith("**C**") and baseline[2] == "1.000"
    assert len(rows) > len(modules)
    for measure, value, _, _, _, target, result in rows:
        assert value, measure
        assert result in (("met", "**missed**") if target else ("",)), measure
    assert ["20", "exactly 20", "met"] in [[row[1], *row[5:]] for row in rows]


@pytest.mark.long
@pytest.mark.timeout(400)
def test_only_the_groups_that_are_named_are_measured(cache_dir):
    argv = [sys.executable, *as_written("uv run python -m benchmarks drain cancel")[3:]]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert [line.partition(":")[0] for line in done.stderr.splitlines()] == ["drain", "cancel"]


def test_every_command_route_page_and_tool_action_has_a_case_or_a_reason_to_have_none():
    check = "from benchmarks.wide import cases, surface; print(*surface.gaps(cases.ALL, cases.LEFT_OUT), sep='\\n')"
    done = subprocess.run([sys.executable, "-c", check], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not done.stdout.strip(), f"Bring benchmarks/wide/cases up to date:\n{done.stdout}"


@pytest.mark.long
@pytest.mark.timeout(600)
def test_every_wide_case_works_on_both_homes(cache_dir):
    argv = [sys.executable, "-m", "benchmarks.wide", "--quick"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    _, table, summary = done.stdout.strip().split("\n\n")[-3:]
    cases, kinds = ([line[2:-2].split(" | ") for line in part.splitlines()[2:]] for part in (table, summary))
    assert [kind[0] for kind in kinds] == ["API routes", "Pages", "Commands", "Tool actions"]
    assert sum(int(kind[1]) for kind in kinds) == len(cases)
