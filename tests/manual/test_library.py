"""The pages on the library."""

import shutil
import wave
import zipfile
from pathlib import Path

from folders import write
from manual.reader import reading
from programs import needs
from receivers import Webhook

from rota.testing import Call, Reply


def test_library(rota, model):
    write(rota.workspace / "README.md", "two words\n" * 3)
    model.call("word_count", path="README.md", mode="lines")
    with zipfile.ZipFile(wheel := rota.folder / "shout-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("shout.py", "")
        archive.writestr("shout-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n")
        archive.writestr("shout-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("shout-1.0.dist-info/RECORD", "")

    with reading(rota, "library.md") as reader:
        reader.swaps['"httpx"'] = f'"shout @ {wheel.as_uri()}"'
        header, code = reader.take("# /// script"), rota.home.library / "tools/word-count/main.py"
        code.write_text(f"{header}import shout\n{code.read_text()}")
        reader.follow()
        reader.run_each()

    assert '"count": 6' in reader.said
    assert "Read README.md" in model.requests[0].prompt
    assert '"count": 3' in model.requests[1].tool_results[0]


def test_authoring(rota, model):
    model.queue(Reply(calls=[Call("write", path="notes.md", content="It counts lines too.")]))

    with reading(rota, "authoring.md") as reader:
        reader.follow()

    assert [file.read_text() for file in rota.home.library.glob("tools/*/notes.md")] == ["It counts lines too."]


@needs("ffmpeg")
def test_built_in(stopped, model):
    write(stopped.user_home / ".bash_profile", f"PATH=$PATH:{Path(shutil.which('ffmpeg')).parent}")
    (stopped.workspace / "inbox").mkdir()
    with wave.open(str(stopped.workspace / "inbox/a.wav"), "wb") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes(bytes(16_000))

    with Webhook() as site, reading(stopped.start(fetch_allow='["127.0.0.1"]'), "built-in.md") as reader:
        reader.swaps["https://example.org"] = f"http://{site.address}"
        assert f"{site.address}/docs" in reader.follow(until="fetch_allow")
        del stopped.env["ROTA_FETCH_ALLOW"]
        reader.follow()
        reader.run_each("recordings")
    stopped.cli("run", "recordings", "--event", "path=inbox/a.wav")

    assert "10.1.0.0/16" in stopped.cli("settings").stdout
    assert stopped.show("review")["enabled"] and "PostgreSQL releases" in model.requests[-1].prompt
    assert (stopped.workspace / "inbox/a.mp3").exists()
