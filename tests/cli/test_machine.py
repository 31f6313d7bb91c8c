"""Settings, `rota doctor` and `rota service`."""

import shutil


def findings(rota, code, **options):
    return {item["check"]: f"{item['status']}: {item['detail']}" for item in rota.json("doctor", code=code, **options)}


def test_settings_come_from_the_file_as_people_save_it_and_a_variable_wins(stopped):
    stopped.home.create()
    stopped.home.config.write_bytes(b'\xef\xbb\xbfMax-Agents = 5\r\ntimezone = "asia/tokyo"\r\n')

    assert findings(stopped, 1)["settings"] == "ok: 5 agents at once; time zone Asia/Tokyo"
    assert findings(stopped, 1, env={"ROTA_MAX_AGENTS": "7"})["settings"].startswith("ok: 7 agents")
    assert stopped.start().add("job", notify="x", every="1h")["timezone"] == "Asia/Tokyo"


def test_bad_settings_stop_the_start_with_their_cause(stopped):
    stopped.home.create()
    for text, env, cause in [
        ("# Mine\nmax_agnets = 3", {}, "line 2: max_agnets: unknown key; did you mean 'max_agents'"),
        ("max_agents = 0", {}, "max_agents"),
        ("\nretention = 30d", {}, "line 2"),
        ("retention = 30", {}, "retention"),
        ("", {"ROTA_ALLOWED_HOSTS": "a,b"}, "as JSON"),
    ]:
        stopped.home.config.write_text(text)
        error = stopped.cli("up", env=env, code=1).stderr
        assert "config.toml" in error and cause in error


def test_doctor_passes_a_sound_machine_and_names_what_is_wrong_with_another(rota):
    (folder := rota.folder / "site").mkdir()
    rota.add("job", folder, notify="x", every="1h")
    assert all(found.startswith("ok") for found in findings(rota, 0).values())

    folder.rmdir()
    assert findings(rota, 1)["automations"] == f"problem: job: {folder} is gone."
    rota.stop()
    found = findings(rota, 1, env={"ROTA_NODE": shutil.which("true")})
    assert "rota up" in found["daemon"] and "is not Node" in found["runtime"] and found["store"].startswith("unchecked")
