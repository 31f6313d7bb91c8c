"""Servers on loopback, for a sandbox to reach."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Server(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 1024

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Files(_Server):
    """Serves a folder, and answers a POST with its digest."""

    def __init__(self, folder):
        class Handler(SimpleHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                digest = hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest()
                self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: 65\r\n\r\n{digest}\n".encode())

            def log_message(self, *_):
                pass

        super().__init__(partial(Handler, directory=folder))


class Greeter(_Server):
    """Speaks first, and hangs up once it has `heard` the caller."""

    def __init__(self, greeting):
        greeter = self

        class Handler(StreamRequestHandler):
            def handle(self):
                self.wfile.write(greeting)
                greeter.heard = self.rfile.read1()

        super().__init__(Handler)
