"""An HTTP server on loopback, for stand-ins that answer each request with one function."""

import json
import threading
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self


class Request(NamedTuple):
    path: str
    headers: Message
    body: bytes


class Reply(NamedTuple):
    status: int = 200
    #: Sent as JSON, unless it is bytes.
    body: Any = b""
    headers: tuple[tuple[str, str], ...] = ()


class Loopback(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        #: Set when the server stops, which ends every request that is hanging.
        self.closing = threading.Event()

    def answer(self, request: Request) -> Reply | None:
        """None drops the connection."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Loopback

    def do_POST(self) -> None:
        with suppress(ConnectionError):  # The caller may have been killed.
            size = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(size)
            if len(body) == size and (reply := self.server.answer(Request(self.path, self.headers, body))):
                self._send(reply)

    do_GET = do_POST

    def _send(self, reply: Reply) -> None:
        raw = isinstance(reply.body, bytes)
        body = reply.body if raw else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        usual = {"Content-Type": "text/plain" if raw else "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | dict(reply.headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Quiet."""
