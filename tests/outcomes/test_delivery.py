from harness import instant, wait_until
from receivers import Mailbox, Webhook


def delivery_of(rota, run):
    return rota.api.run(run["id"])["deliveries"][0]


def test_findings_and_failures_are_delivered_and_quiet_runs_are_not(rota, model, hook):
    rota.cli("destination", "add", "chat", input=hook.url + "\n")
    rota.add("review", prompt="Review.", deliver=["chat"])
    model.answer("No findings")
    model.call("report", status="nothing", summary="All quiet.")
    model.answer('The log says "No findings", but a <b>key</b> is leaked.')
    model.answer("Bad key.", status=401)

    runs = [rota.run("review") for _ in range(4)]

    finding, failure = hook.wait_for(2)
    assert (finding["title"], failure["title"], failure["type"]) == ("review", "review failed", "failure")
    assert 'The log says "No findings", but a <b>key</b> is leaked.' in finding["message"]
    assert "Bad key." in failure["message"]
    assert [len(rota.api.run(run["id"])["deliveries"]) for run in runs] == [0, 0, 1, 1]


def test_deliver_on_chooses_what_is_sent(rota, hook):
    rota.api.set_destination("chat", hook.url)
    rota.add("loud", command="echo news", deliver=["chat"], deliver_on=["failures"])
    rota.add("silent", command="true", deliver=["chat"])
    rota.add("pulse", command="true", deliver=["chat"], deliver_on=["quiet"])
    rota.add("reminder", notify="Water the plants.", deliver=["chat"])

    runs = [rota.run(name) for name in ("loud", "silent", "pulse", "reminder")]

    assert [len(run["deliveries"]) for run in runs] == [0, 0, 1, 1]
    assert [request["title"] for request in hook.wait_for(2)] == ["pulse: nothing to report", "reminder"]


def test_a_502_leaves_the_run_completed_and_is_retried_across_a_restart_under_one_id(rota, hook):
    hook.status = 502
    rota.api.set_destination("chat", f"{hook.url}?optional=yes")  # with which Apprise calls a failure a success
    rota.add("job", command="echo ran >> runs; echo news", deliver=["chat"])

    run = rota.run("job")
    wait_until(lambda: delivery_of(rota, run)["attempts"])

    assert rota.api.run(run["id"])["status"] == "completed"
    assert delivery_of(rota, run)["status"] == "pending"
    assert "502" in delivery_of(rota, run)["error"]
    assert "pending: chat, after" in rota.cli("inbox").stdout
    rota.kill()
    hook.status = 200
    rota.start()
    wait_until(lambda: delivery_of(rota, run)["status"] == "delivered")
    rota.cli("resend", run["id"])
    hook.wait_for(2)
    notice = delivery_of(rota, run)["notice"]
    assert {(request["id"], request["headers"]["Idempotency-Key"]) for request in hook.requests} == {(notice, notice)}
    assert (rota.workspace / "runs").read_text() == "ran\n"


def test_the_wait_between_attempts_grows(stopped, hook):
    rota = stopped.start(at="2030-01-01T00:00:00Z")
    hook.status = 500
    rota.api.set_destination("chat", hook.url)
    rota.add("job", command="echo news", deliver=["chat"])
    failures = (event for event in rota.api.events(after=0) if event and event["change"] == "undelivered")
    run, waits = rota.run("job"), []

    for _ in range(4):
        failed_at = instant(next(failures)["at"])
        retry_at = instant(delivery_of(rota, run)["next_attempt_at"])
        waits.append(round((retry_at - failed_at).total_seconds()))
        rota.set_clock(retry_at)

    assert waits == [2, 4, 8, 16]


def test_a_failing_destination_holds_up_no_other_and_a_mended_url_is_used_at_once(rota, hook):
    with Webhook() as down:
        down.status = 503
        rota.api.set_destination("down", down.url)
        rota.api.set_destination("up", hook.url)
        rota.add("job", command="echo news", deliver=["down", "up"])

        rota.run("job")
        hook.wait_for(1)
        rota.api.set_destination("down", hook.url)

        assert len({request["id"] for request in hook.wait_for(2)}) == 1


def test_mail_arrives_as_text_whatever_the_name_and_output_hold(rota):
    with Mailbox() as mailbox:
        rota.api.set_destination("mail", mailbox.url)
        rota.add("Größe <b>", command=r"printf 'one <i>two</i>\nBcc: x@example.org\n'", deliver=["mail"])

        rota.run("Größe <b>")
        message = wait_until(lambda: mailbox.messages)[0]

    assert (message["Subject"], message["To"], message["Bcc"]) == ("Größe <b>", "team@example.org", None)
    assert "one <i>two</i>" in message.get_body(("plain",)).get_content()


def test_a_destination_can_be_tried_and_its_url_is_never_shown(rota, hook):
    shown = [rota.cli("destination", "add", "chat", hook.url), rota.cli("destination", "test", "chat")]
    hook.status = 404
    shown += [rota.cli("destination", "test", "chat", code=1), rota.cli("destination", "list", "--json")]
    rota.add("job", command="true", deliver=["chat"])
    shown += [rota.cli("export"), rota.cli("destination", "rm", "chat", code=1)]

    assert hook.accepted[0]["title"] == "A trial from Rota"
    assert "404" in shown[2].stderr
    assert "in: job" in shown[-1].stderr
    assert not any("T0KENpart" in done.stdout + done.stderr for done in shown)
    assert not any(b"T0KENpart" in file.read_bytes() for file in rota.home.root.rglob("*") if file.is_file())


def test_bad_urls_and_unknown_destinations_are_refused(rota, hook):
    rota.api.set_destination("team-chat", hook.url)

    assert "not a URL that Apprise can send to" in rota.cli("destination", "add", "x", "nonsense://", code=1).stderr
    assert (
        "Did you mean 'team-chat'"
        in rota.cli("add", "job", "--command", "true", "--deliver", "teamchat", code=1).stderr
    )


def test_changing_where_it_delivers_needs_no_new_test_and_old_results_can_follow(rota, model, hook):
    rota.add_enabled("review", prompt="Review.", every="1d")
    rota.api.set_destination("chat", hook.url)

    assert rota.edit("review", deliver=["chat"])["enabled"]
    rota.cli("resend", rota.api.notices()["items"][0]["id"])

    assert hook.wait_for(1)[0]["message"].startswith("Done.")
    assert len(model.requests) == 1


def test_after_an_outage_news_of_an_automations_health_arrives_in_order(stopped, hook):
    rota = stopped.start(at="2030-01-01T00:00:00Z")
    hook.status = 500
    rota.api.set_destination("chat", hook.url)
    rota.add("job", command="test -e fine", deliver=["chat"])
    failed = rota.run("job")
    for attempts in range(1, 5):  # until its next attempt is far off
        wait_until(lambda least=attempts: delivery_of(rota, failed)["attempts"] >= least)
        if attempts < 4:
            rota.set_clock(delivery_of(rota, failed)["next_attempt_at"])

    hook.status = 200
    (rota.workspace / "fine").touch()
    rota.run("job")

    assert [request["title"] for request in hook.wait_for(2)] == ["job failed", "job works again"]


def test_two_destinations_cannot_differ_only_in_letter_case(rota, hook):
    rota.api.set_destination("chat", hook.url)

    assert "There is a destination 'chat'" in rota.cli("destination", "add", "Chat", hook.url, code=1).stderr


def test_the_destination_of_the_machines_alerts_cannot_be_removed(stopped, hook):
    rota = stopped.start(alerts='["pager"]')
    rota.api.set_destination("pager", hook.url)

    assert "`alerts` setting" in rota.cli("destination", "rm", "pager", code=1).stderr


def test_removing_a_destination_abandons_what_waited_for_it(rota, hook):
    hook.status = 500
    rota.api.set_destination("chat", hook.url)
    rota.add("job", command="echo news", deliver=["chat"])
    run = rota.run("job")

    rota.edit("job", deliver=None)
    rota.cli("destination", "rm", "chat")

    assert delivery_of(rota, run)["status"] == "abandoned"
