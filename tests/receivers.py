"""Real servers on loopback that notices and heartbeats are sent to."""

import contextlib
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from harness import wait_until


class Webhook:
    """Answers with `status`, and keeps each request."""

    def __init__(self):
        self.status, self.requests = 200, []
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), hook.status
                hook.requests.append({"status": status, "headers": self.headers, **json.loads(body or b"{}")})
                with contextlib.suppress(ConnectionError):  # the sender was killed
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(b"ok")  # Slack's answer

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/hooks/T0KENpart12345"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def accepted(self):
        return [request for request in self.requests if request["status"] == 200]

    def wait_for(self, count):
        return wait_until(lambda: len(self.accepted) >= count and self.accepted)


class Mailbox:
    def __init__(self):
        self.messages = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._server = Controller(self, hostname="127.0.0.1", port=port)
        self.url = f"mailto://127.0.0.1:{port}?from=rota@example.org&to=team@example.org&mode=insecure"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
