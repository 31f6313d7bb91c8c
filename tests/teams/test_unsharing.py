"""What a Member left in a folder does not run outside a sandbox just because they are gone."""

from people import add_user
from programs import needs


@needs("bwrap")
def test_what_would_leave_the_sandbox_with_the_last_member_is_paused(rota):
    (elsewhere := rota.folder / "elsewhere").mkdir()
    for name in ("ann", "bob"):
        add_user(rota, name)
    rota.cli("share", rota.workspace, "ann", "bob")
    job = {"command": "true", "every": "1h"}
    rota.add_enabled("here", **job)
    rota.add_enabled("reaching", workspace=elsewhere, allow_paths=[str(rota.workspace)], **job)
    rota.add_enabled("boxed", sandbox=True, **job)
    rota.add_enabled("apart", workspace=elsewhere, **job)
    rota.add("reminder", notify="Hello", every="1h")
    rota.add("asking", steps=[{"id": "ok", "approval": "Go?"}, {"id": "deed", "command": "touch done"}])
    waiting = rota.run("asking")

    def paused():
        return {each["name"] for each in rota.api.all_automations() if each["paused_by"]}

    rota.cli("unshare", rota.workspace, "ann")
    assert paused() == set()
    rota.cli("unshare", rota.workspace, "bob")

    assert paused() == {"here", "reaching"}
    assert rota.api.wait(waiting["id"])["status"] == "cancelled"
    told = {notice["title"]: notice["body"] for notice in rota.api.notices()["items"]}
    assert "outside the sandbox" in told["here is paused"] and "sandbox" in rota.api.why("here")["reasons"][0]
    assert rota.enable("here")["enabled"]
