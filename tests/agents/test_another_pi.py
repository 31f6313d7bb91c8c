"""A later Pi, which the settings name. Only its public entry points are where Pi 1.11 has them."""

import json
from importlib import resources

import pytest
from commands.children import ending
from folders import write
from programs import needs

from rota.runners.runtime import Runtime
from rota.settings import Settings


@pytest.mark.long
@needs("bwrap")
def test_its_tools_work_in_a_sandbox_and_a_run_fails_if_they_cannot_load(stopped, model, cache_dir):
    real, later = Runtime(Settings(cache_dir=cache_dir)), stopped.folder / "later"
    manifest = {"version": "1.99.0", "type": "module", "exports": {".": {"import": "./sdk.js"}}}
    write(later / "package.json", json.dumps(manifest))
    write(later / "cli.js", f'import "{real.pi}";')
    write(later / "sdk.js", f'export * from "{real.pi.with_name("index.js")}";')
    rota = stopped.start(pi=later / "cli.js", sandbox_mounts=json.dumps([str(real.folders()[-1])]))
    write(rota.workspace / "note.txt", "Read inside.")
    rota.add("job", prompt="Read.", sandbox=True)

    model.call("read", path="note.txt")
    assert rota.run("job")["status"] == "completed"
    assert model.requests[-1].tool_results == ["Read inside."]

    (later / "sdk.js").unlink()
    model.call("read", path="note.txt")
    run = rota.run("job")

    assert (ending(run), len(model.requests)) == (("failed", "sandbox_unavailable"), 3)
    assert "Pi's tools did not start in the sandbox" in run["error"]


def test_the_quick_way_to_load_tools_is_written_for_the_pi_that_rota_installs():
    runners = resources.files("rota.runners")
    (version,) = json.loads((runners / "locks/pi/package.json").read_text())["dependencies"].values()
    assert f'KNOWN_PI = "{version}"' in (runners / "hosts/pi_tools.mjs").read_text()
