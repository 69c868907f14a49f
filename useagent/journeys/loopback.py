"""An HTTP server on loopback, for stand-ins that answer each request with one function."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


class Reply(NamedTuple):
    status: int = 200
    #: Bytes are sent as they are, an iterator of them is streamed, and all else is sent as JSON.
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
        """None drops the connection, and so does a `ConnectionError` in the middle of a stream."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Loopback

    def handle(self) -> None:
        with suppress(ConnectionError):  # The caller may have been killed.
            super().handle()

    def do_POST(self) -> None:
        if not (reply := self.server.answer(Request(self.command, self.path, self.headers, self._body()))):
            raise ConnectionAbortedError
        if isinstance(reply.body, Iterator):
            self._begin(reply, {"Transfer-Encoding": "chunked"})
            for chunk in reply.body:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        else:
            raw = isinstance(reply.body, bytes)
            body, kind = (reply.body, "text/plain") if raw else (json.dumps(reply.body).encode(), "application/json")
            self._begin(reply, {"Content-Type": kind, "Content-Length": str(len(body))})
            self.wfile.write(body)

    do_GET = do_PATCH = do_POST

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline().strip() or b"0", 16):
            body += self._read(size + 2)[:-2]
        self._read(2)
        return bytes(body)

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def _begin(self, reply: Reply, usual: dict[str, str]) -> None:
        self.send_response(reply.status)
        for name, value in (usual | dict(reply.headers)).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        """Quiet."""
