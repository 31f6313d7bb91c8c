from rota.core.redact import Redactor
from rota.runners.log import RunLog, read_log


def test_a_closed_log_leaves_alone_the_file_that_got_its_descriptor(tmp_path):
    log = RunLog(tmp_path, Redactor(), lambda: None)
    log.add("step", "note", "in time")
    log.close()

    with open(tmp_path / "other", "wb", buffering=0) as other:
        log.add("step", "note", "late")
        log.close()
        other.write(b"its own")

    assert (tmp_path / "other").read_bytes() == b"its own"
    assert [entry["text"] for entry in read_log(tmp_path, 0)[0]] == ["in time\n"]
