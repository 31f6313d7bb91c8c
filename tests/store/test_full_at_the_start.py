"""A real disk that is full before the daemon starts."""

import subprocess

from harness import ROTA
from programs import needs

SCRIPT = """
set -e
mount -t tmpfs -o size=8m small "$ROTA_HOME"
trap '"$ROTA" down' EXIT
"$ROTA" up --detach
"$ROTA" add chatty --command 'seq 200000'
"$ROTA" run chatty --json > /dev/null
"$ROTA" down
cat /dev/zero > "$ROTA_HOME/filling" || true

"$ROTA" up --detach
"$ROTA" runs
cat /dev/zero >> "$ROTA_HOME/filling" || true
until "$ROTA" prune --older-than 1s | grep 'Removed 1'; do test $((++tries)) -lt 20; done
"$ROTA" add afterwards --notify Hello
"""


@needs("unshare", "mount")
def test_the_daemon_starts_on_a_full_disk_and_pruning_makes_room(stopped):
    stopped.home.create()
    argv, env = ["unshare", "--map-root-user", "--mount", "bash", "-c", SCRIPT], stopped.env | {"ROTA": ROTA}

    done = subprocess.run(argv, env=env, cwd=stopped.workspace, capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr.count("No space left") == 2
    assert "completed" in done.stdout.rpartition("Rota is up")[2]
