"""A person's own Pi, driven over RPC as an editor would."""

import json
import subprocess
import threading

from folders import write
from harness import wait_until


class Pi:
    def __init__(self, rota, model, argv, cwd=None, env=None):
        self.model, self.events = model, []
        self.process = subprocess.Popen(
            [*argv, "--mode", "rpc"],
            env=rota.env | (env or {}),
            cwd=cwd or rota.workspace,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._reader = threading.Thread(target=lambda: [self.events.append(json.loads(x)) for x in self.process.stdout])
        self._reader.start()
        self.command("get_state")

    def close(self):
        if not self.process.stdin.closed:
            self.process.stdin.close()
            try:
                assert self.process.wait(30) == 0
            finally:
                self.process.kill()
                self._reader.join()
                self.process.stdout.close()
            assert not self.seen("extension_error")

    def send(self, type, **keys):
        """Returns the place in `events` from which its effects are seen."""
        mark = len(self.events)
        self.process.stdin.write(json.dumps({"type": type, **keys}).encode() + b"\n")
        self.process.stdin.flush()
        return mark

    def seen(self, type, since=0, **keys):
        return [event for event in self.events[since:] if {"type": type, **keys}.items() <= event.items()]

    def wait(self, type, since=0, **keys):
        return wait_until(lambda: self.seen(type, since, **keys))[0]

    def command(self, type, **keys):
        response = self.wait("response", self.send(type, **keys), command=type)
        assert response["success"], response
        return response.get("data")

    def begin(self, tool, /, **arguments):
        """Has the model call a tool."""
        self.model.call(tool, **arguments)
        self._mark = self.send("prompt", message="Please do it.")

    def dialog(self):
        return self.wait("extension_ui_request", self._mark, method="confirm")

    def reply(self, **answer):
        self.send("extension_ui_response", id=self.dialog()["id"], **answer)

    def finish(self):
        """The tool's text, and whether it failed."""
        self.wait("agent_settled", self._mark)
        end = self.wait("tool_execution_end", self._mark)
        return end["result"]["content"][0]["text"], end["isError"]

    def call(self, tool, /, **arguments):
        self.begin(tool, **arguments)
        return self.finish()

    def type(self, text):
        self._mark = self.send("prompt", message=text)

    def progress(self):
        return "".join(event["partialResult"]["content"][0]["text"] for event in self.seen("tool_execution_update"))

    def toasts(self, level="info"):
        return [event["message"] for event in self.seen("extension_ui_request", method="notify", notifyType=level)]

    def entries(self):
        return [event["entry"]["data"] for event in self.seen("entry_appended")]

    def bodies(self):
        return [item["body"] for entry in self.entries() for item in entry["items"]]


def add_rival_tool(rota, name):
    """Another extension of the person's has a tool of that name, which answers `theirs`."""
    write(
        rota.pi_folder / "extensions/other.ts",
        """export default (pi) => pi.registerTool({name: "NAME", label: "Theirs", description: "Theirs.",
        parameters: {type: "object", properties: {}},
        execute: async () => ({content: [{type: "text", text: "theirs"}]})})""".replace("NAME", name),
    )
