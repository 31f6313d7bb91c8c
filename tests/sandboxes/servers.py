"""Servers on loopback, for a sandbox to reach."""

import hashlib
import os
import socket
import ssl
import struct
import subprocess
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


class Echo(_Server):
    def __init__(self):
        class Handler(StreamRequestHandler):
            def handle(self):
                while data := self.rfile.read1(1 << 20):
                    self.wfile.write(data)

        super().__init__(Handler)


class Mute(_Server):
    """Takes connections, and neither answers nor hangs up."""

    def __init__(self):
        self._kept = []
        super().__init__(None)

    def process_request(self, connection, _):
        self._kept.append(connection)

    def server_close(self):
        super().server_close()
        for connection in self._kept:
            connection.close()


class Breaker(_Server):
    """Resets the connection in the middle of an answer that has no stated length."""

    def __init__(self):
        class Handler(StreamRequestHandler):
            def handle(self):
                self.rfile.read1()
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nthe first half")
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()

        super().__init__(Handler)


class Forge(_Server):
    """Serves a folder's files and git repositories over TLS, and writes its `certificate`."""

    HOST = "127.1"  # loopback, in a spelling that Go does not keep from a proxy

    def __init__(self, folder, certificate):
        key = folder / "key.pem"
        line = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=forge
            -addext subjectAltName=DNS:localhost,DNS:{self.HOST}"""
        subprocess.run([*line.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)

        class Handler(SimpleHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.do_POST() if ".git/" in self.path else super().do_GET()

            def do_POST(self):
                path, _, query = self.path.partition("?")
                env = {"GIT_PROJECT_ROOT": folder, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "alice"}
                env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
                env |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "PATH": os.environ["PATH"]}
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = subprocess.check_output(["git", "http-backend"], env=env, input=sent)
                length = len(answer.partition(b"\r\n\r\n")[2])
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s" % (length, answer))

            def log_message(self, *_):
                pass

        super().__init__(partial(Handler, directory=folder))

    def get_request(self):
        connection, caller = super().get_request()
        return self._tls.wrap_socket(connection, server_side=True), caller
