"""The stress command works, and finds nothing at a tiny size."""

import subprocess
import sys
from pathlib import Path

import pytest
from manual.sentences import as_written
from programs import needs

CRASHES = " ".join(as_written("uv run python -m stress crashes --kills 50 --seed 7")[5:])

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(600),
    needs("bwrap"),
]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (CRASHES, "no side effect is doubled: holds"),
        ("api --requests 0", "and 0 also with generated input"),  # every route does its work
        ("api --requests 8 --only (Page.GET./notices|API.POST./notices/read)$", "and 2 also with generated input"),
        ("parsers --inputs 50", "pi web database: read"),
        ("limits --only ^(NAME_CHARS|OUTPUT_CHARS|APPROVAL_WAIT)$", "3 limits hold"),  # and none lacks a trial
    ],
    ids=lambda text: text.split()[0],
)
def test_a_tiny_run_passes(cache_dir, arguments, says):
    argv = [sys.executable, "-m", "stress", *arguments.split()]
    done = subprocess.run(argv, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert done.returncode == 0 and says in done.stdout, done.stdout + done.stderr
