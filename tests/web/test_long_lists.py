import re


def test_projects_come_in_pages_and_a_brief_list_keeps_only_the_steps_under_way(rota, http):
    folders = [rota.folder / name for name in (*(f"p{number:03}" for number in range(100)), 'z"<i>')]
    for folder in folders:
        folder.mkdir()
    (folders[-1] / ".rota").mkdir()
    ids = [rota.api.register_workspace(folder)["id"] for folder in folders]

    first, second = (http.get("/projects", params=query).text for query in ({}, {"cursor": 100}))
    listed = [re.findall(r'href="/projects/(\w+)"', page) for page in (first, second)]
    assert listed == [[ids[-1], *ids[:99]], [ids[99]]]
    assert ('href="/projects?cursor=100"' in first, 'rel="next"' in second) == (True, False)
    chosen = http.get("/projects", params={"workspace": ids[-1]}).text
    assert f'<option value="{ids[-1]}" selected>z&#34;&lt;i&gt;</option>' in chosen

    rota.add("done", command="true")
    rota.add("asks", steps=[{"id": "ask", "approval": "Go on?"}])
    assert [rota.run(name)["status"] for name in ("done", "asks")] == ["completed", "waiting"]
    for brief, counts in ((False, [1, 1]), (True, [1, 0])):
        assert [len(run["steps"]) for run in rota.api.runs(brief=brief)["items"]] == counts
    assert "Waits for an approval at ask" in http.get("/runs").text


def test_on_a_phone_a_projects_path_leaves_room_for_its_name(rota, page):
    rota.add("job", notify="Hello")
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto("/projects")

    assert page.locator("#projects .whole").evaluate("name => name.scrollWidth <= name.clientWidth")
