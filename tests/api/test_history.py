from datetime import timedelta

from harness import instant

from rota.core import limits


def ids(runs):
    return [run["id"] for run in runs]


def every_page(fetch):
    pages = [fetch(None)]
    while pages[-1]["next"]:
        pages.append(fetch(pages[-1]["next"]))
    return [page["items"] for page in pages]


def test_runs_are_filtered_and_searched(stopped):
    rota = stopped.start(at="2027-01-04T08:00Z")
    rota.add("good", command="echo 'Café deployment finished'")
    other = rota.add("bad", rota.user_home, command="echo 'deploy broke'; exit 3")["workspace"]
    first, bad = rota.run("good"), rota.run("bad")
    rota.set_clock("2027-01-05T08:00Z")
    second = rota.run("good")

    for only, expected in [
        ({}, [second, bad, first]),
        ({"name": "good"}, [second, first]),
        ({"workspace": other}, [bad]),
        ({"status": "Failed, timed-out"}, [bad]),
        ({"name": "good", "status": "failed"}, []),
        ({"needs_attention": True}, [bad]),
        ({"since": "2027-01-05T00:00Z"}, [second]),
        ({"since": "2028-01-05T00:00Z"}, []),
        ({"since": "1h"}, [second]),
        ({"search": "DEPLOY"}, [second, bad, first]),
        ({"search": "deploy cafe", "since": "2027-01-05T00:00Z"}, [second]),
        ({"search": '"broke* (', "status": "failed"}, [bad]),
        ({"search": "broke OR finished"}, []),
        ({"search": "%"}, []),
    ]:
        assert ids(rota.runs(**only)) == ids(expected), only
    assert ids(rota.json("runs", "--search", "finished", "-n", 1)) == [second["id"]]
    assert rota.json("result", bad["id"][:8].upper()) == bad
    assert rota.json("seen", bad["id"]) == {"count": 1}
    assert rota.runs(needs_attention=True) == []


def test_pages_hold_each_item_once_even_while_more_arrive(rota):
    names = [rota.add(name, notify="Hello")["name"] for name in ("a", "B", "c%", "d", "E")]
    runs = ids(rota.run(name) for name in names)[::-1]

    def fetch_runs(cursor):
        page = rota.api.runs(search="hello", cursor=cursor, limit=2)
        rota.run("a")
        return page

    automations = every_page(lambda cursor: rota.api.automations(cursor=cursor, limit=2))
    assert [[item["name"] for item in page] for page in automations] == [names[:2], names[2:4], names[4:]]
    assert [item["name"] for item in rota.api.automations(search="%")["items"]] == ["c%"]
    notices = every_page(lambda cursor: rota.api.notices(cursor=cursor, limit=4))
    assert [[notice["run"] for notice in page] for page in notices] == [runs[:4], runs[4:]]
    assert [ids(page) for page in every_page(fetch_runs)] == [runs[:2], runs[2:4], runs[4:]]
    assert [len(page) for page in every_page(lambda cursor: rota.api.runs(cursor=cursor, limit=4))] == [4, 4]


def test_a_list_shortens_a_long_output_and_says_so(rota):
    rota.add("job", command=f"printf 'x%.0s' $(seq {limits.LISTED_OUTPUT_CHARS + 1})")

    assert rota.run("job")["output"] == "x" * (limits.LISTED_OUTPUT_CHARS + 1)
    assert rota.runs()[0]["output"].startswith("x" * limits.LISTED_OUTPUT_CHARS + "\n[… shortened")


def test_stats_sum_by_local_day_period_and_workspace(stopped):
    rota = stopped.start(at="2027-01-04T14:00Z", timezone="Asia/Tokyo")
    rota.add("agent", prompt="Look.")
    other = rota.add("bad", rota.user_home, command="false")["workspace"]
    cost = rota.run("agent")["usage"]["cost_micros"]
    rota.set_clock("2027-01-04T16:00Z")  # past midnight in Tokyo
    rota.run("agent")
    bad = rota.run("bad")

    stats = rota.json("stats")
    assert [stats[key] for key in ("runs", "completed", "failed", "tokens", "cost_micros")] == [3, 2, 1, 240, 2 * cost]
    assert [(day["day"], day["runs"]) for day in stats["days"]] == [("2027-01-04", 1), ("2027-01-05", 2)]
    assert [(item["name"], item["runs"]) for item in stats["by_automation"]] == [("agent", 2), ("bad", 1)]
    assert rota.api.stats(period="today")["cost_micros"] == cost > 0
    theirs = rota.api.stats(other)
    assert [theirs[key] for key in ("runs", "automations", "needs_attention", "cost_micros")] == [1, 1, 1, 0]
    assert abs(theirs["median_ms"] - bad["duration_ms"]) <= 1 + bad["duration_ms"] * 0.02
    assert "not subagents or paid tools" in rota.cli("stats").stdout

    rota.set_clock("2027-01-10T16:00Z")
    for period, runs in {"today": 0, "7d": 2, "30d": 3}.items():
        stats = rota.api.stats(period=period)
        assert stats["runs"] == sum(item["runs"] for item in stats["by_automation"]) == runs


def test_the_timeline_shows_past_runs_and_coming_slots_within_its_span(stopped):
    rota = stopped.start(at="2027-01-04T08:30Z")
    for name in ("hourly", "paused"):
        rota.add(name, notify="x", cron="@hourly")
    rota.add("distant", notify="x", cron="@yearly")
    rota.api.pause("paused")
    rota.add("manual", notify="x")
    run = rota.run("manual")

    timeline = rota.api.timeline(hours_back=1, hours_ahead=2)
    assert [(lane["name"], ids(lane["past"]), lane["coming"]) for lane in timeline["lanes"]] == [
        ("hourly", [], ["2027-01-04T09:00:00.000Z", "2027-01-04T10:00:00.000Z"]),
        ("manual", [run["id"]], []),
    ]
    assert instant(timeline["end"]) - instant(timeline["start"]) == timedelta(hours=3)
    assert rota.api.timeline(hours_ahead=200)["lanes"][0]["more_coming"]


def test_events_stream_live_and_resume_after_a_restart(rota):
    def story(stream, run):
        told = []
        for event in filter(None, stream):
            if event["kind"] == "run" and event["run"] == run["id"]:
                told.append(event)
                if event["change"] == "completed":
                    break
        return told

    rota.add("job", command="true")
    stream = rota.api.events()
    assert next(stream) is None
    run = rota.api.start("job")
    live = story(stream, run)

    assert [event["change"] for event in live] == ["queued", "starting", "running", "completed"]
    rota.restart()
    assert all(event is None or event["id"] > live[-1]["id"] for event in stream)  # it ends with the daemon
    assert story(rota.api.events(after=live[0]["id"]), run) == live[1:]
