"""A light HTTP and websocket client. It shares the machine with the servers, so it must cost little."""

import asyncio
import itertools
import json
import time
import uuid

import msgspec
from websockets.asyncio.client import connect


class Poster:
    def __init__(self, port, key):
        self._port = port
        self._head = f"POST /api/v1/runs HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
        self._keys = (f"{prefix}-{number}" for prefix in [uuid.uuid4().hex] for number in itertools.count())

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        return self

    async def __aexit__(self, *error):
        self._writer.close()

    async def post(self, **request):
        body = json.dumps(request)
        rest = f"Idempotency-Key: {next(self._keys)}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        self._writer.write(f"{self._head}{rest}\r\n\r\n{body}".encode())
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        answer = await self._reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        assert head.startswith(b"http/1.1 201"), answer
        return answer


async def accepts_per_second(port, key, clients, seconds=3):
    async def client(deadline):
        count = 0
        async with Poster(port, key) as poster:
            while time.perf_counter() < deadline:
                await poster.post(prompt="echo ok", engine="shell")
                count += 1
        return count

    await asyncio.gather(*(client(time.perf_counter() + 0.5) for _ in range(clients)))
    began = time.perf_counter()
    return sum(await asyncio.gather(*(client(began + seconds) for _ in range(clients)))) / (time.perf_counter() - began)


class Viewer:
    def __init__(self, user, thread_id, after=None):
        self._user, self._thread_id, self.cursor = user, thread_id, after

    async def __aenter__(self):
        query = "" if self.cursor is None else f"?after={self.cursor}"
        address = f"{self._user.url.replace('http', 'ws')}/ws/threads/{self._thread_id}{query}"
        self.socket = await connect(address, additional_headers=self._user.headers, proxy=None, compression=None)
        if self.cursor is None:
            self.cursor = json.loads(await self.socket.recv())["cursor"]
        self._unread = iter(())
        return self

    async def __aexit__(self, *error):
        self.socket.transport.abort()

    async def until(self, kind):
        """The next event of this kind. Every cursor on the way is checked."""
        while True:
            for event in self._unread:
                self.cursor += 1
                assert event["cursor"] == self.cursor
                if event["kind"] == kind:
                    return event
                assert event["kind"] != "run.finished" or event["data"]["status"] == "completed", event
            self._unread = iter(msgspec.json.decode(await self.socket.recv(decode=False)).get("events", ()))
