"""What real providers do and the scripted model does not, through Pi's own client for Anthropic's protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from agents.pi_files import editing, extension
from commands.children import ending
from harness import wait_until

PRICE = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
MODEL = {"id": "big", "name": "Big", "cost": PRICE, "input": ["text"], "contextWindow": 200_000, "maxTokens": 64_000}


def stream(*texts, stop_reason=None):
    """The input's usage comes first, and the output's last. With no `stop_reason` it breaks off before that."""
    message = {"id": "m", "model": "big", "usage": {"input_tokens": 1000, "output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    for index, text in enumerate(texts):
        yield {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}
        yield {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}
        yield {"type": "content_block_stop", "index": index}
    if stop_reason:
        yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}
        yield {"type": "message_stop"}


@pytest.fixture
def answers(stopped):
    """A list of the streams that the model `other/big` will send."""
    queued = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in queued.pop(0):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with editing(stopped, "models.json") as content:
            url = f"http://127.0.0.1:{server.server_port}"
            provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "none-needed", "models": [MODEL]}
            content["providers"]["other"] = provider
        yield queued
        server.shutdown()


def test_a_broken_answer_is_charged_for_what_it_wrote_and_a_paused_one_is_no_result(answers, rota):
    rota.add("job", prompt="Work.", model="other/big")
    answers += [stream("word " * 8_000), stream("First.", "Second.", stop_reason="end_turn")]

    run = rota.run("job")

    assert (run["status"], run["output"], run["usage"]["partial"]) == ("completed", "First.\nSecond.", True)
    assert rota.show("job")["spending"]["today_micros"] == run["usage"]["cost_micros"] + 10_000 * 15

    answers.append(stream("I will now look at the logs.", stop_reason="pause_turn"))
    (rota.pi_folder / "settings.json").write_text("")  # which Pi takes as no settings
    assert ending(rota.run("job")) == ("failed", "no_answer")


def test_a_call_that_the_provider_took_and_then_dropped_in_silence_is_not_free(rota, model):
    rota.add("job", prompt="word " * 16_000)  # 20,000 tokens, at $3 a million
    model.answer("", pause=0.3, cut=True)

    run = rota.run("job")

    assert (run["status"], run["usage"]["partial"]) == ("completed", True)
    assert 60_000 < rota.show("job")["spending"]["today_micros"] < 70_000


def test_what_a_subagent_reports_counts_against_the_budget(rota, model):
    usage = {"input": 10, "output": 5, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 15, "cost": {"total": 2}}
    result = json.dumps({"content": [{"type": "text", "text": "Asked."}], "details": {}, "usage": usage})
    tool = 'name: "delegate", label: "", description: "", parameters: {type: "object"}'
    file = extension(rota.folder / "delegate.ts", f"pi.registerTool({{{tool}, execute: async () => ({result})}});")
    rota.add("job", prompt="Work.", tier="mutate", extensions=[str(file)], budget={"run": 1})
    model.call("delegate")

    run = rota.run("job")

    assert (ending(run), run["usage"]["cost_micros"], len(model.requests)) == (("failed", "budget"), 2_000_600, 1)


def test_a_run_that_is_stopped_while_pi_renews_a_login_does_not_lose_the_login(stopped, model):
    spent = stopped.folder / "old-token-spent"
    provider = {"baseUrl": model.url, "api": "openai-completions", "models": [MODEL]}
    file = extension(
        stopped.folder / "plan.ts",
        f"""const stopped = new Promise((resolve) => pi.on("agent_settled", () => resolve()));
        pi.registerProvider("plan", {{...{json.dumps(provider)}, oauth: {{
          name: "Plan", login: async () => ({{}}), getApiKey: (login) => login.access,
          async refreshToken() {{
            fs.writeFileSync("{spent}", "");
            await stopped;
            await new Promise((resolve) => setTimeout(resolve, 2000));
            return {{access: "new", refresh: "renewed", expires: Date.now() + 3600_000}};
          }},
        }}}});""",
    )
    with editing(stopped, "auth.json") as logins:
        logins["plan"] = {"type": "oauth", "access": "old", "refresh": "old", "expires": 0}
    rota = stopped.start(stop_grace="1s", model_extensions=json.dumps([str(file)]))
    rota.add("job", prompt="Work.", model="plan/big")
    model.hold()
    run = rota.api.start("job")
    wait_until(spent.exists)

    assert ending(rota.api.cancel(run["id"], wait=30)) == ("cancelled", "user")
    rota.stop()
    assert json.loads((rota.pi_folder / "auth.json").read_text())["plan"]["refresh"] == "renewed"
