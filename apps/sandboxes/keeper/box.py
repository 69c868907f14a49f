"""Runs programs and opens sockets inside the sandbox, through its runner. Nothing that comes back is trusted."""

import asyncio
import itertools
import json
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.bubblewrap import Bubblewrap, Mount
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.pipes import Pipe

KILLED = 128 + signal.SIGKILL


@dataclass
class Process:
    box: "Box"
    id: int
    stdin: Pipe
    stdout: Pipe
    #: None if it is merged into `stdout`.
    stderr: Pipe | None
    exit: asyncio.Future[int]

    async def wait(self) -> int:
        return await asyncio.shield(self.exit)

    def signal(self, number: int = signal.SIGKILL) -> None:
        """Signal its process group."""
        if not self.exit.done():
            self.box.tell({"do": "signal", "id": self.id, "number": number})

    def close(self) -> None:
        for pipe in (self.stdin, self.stdout, self.stderr):
            if pipe:
                pipe.close()


class Box:
    """It starts on first use, and again on first use after `destroy`."""

    def __init__(self, walls: Bubblewrap) -> None:
        self._walls = walls
        self._ids = itertools.count(1)
        self._processes: dict[int, Process] = {}
        self._sockets: dict[int, asyncio.Future[socket.socket]] = {}
        self._services: dict[int, Callable[[socket.socket], object]] = {}
        self._listeners: dict[int, socket.socket] = {}
        self._heard: socket.socket | None = None
        self._starting = asyncio.Lock()

    def mount(self, mounts: list[Mount]) -> None:
        """Set the extra mounts. A change ends whatever is running inside."""
        if mounts != self._walls.mounts:
            self.destroy()
            self._walls.mounts = mounts

    def serve(self, port: int, on_connection: Callable[[socket.socket], object]) -> None:
        """Listen on the sandbox's own 127.0.0.1, from before the next program starts."""
        self._services[port] = on_connection

    async def spawn(
        self, argv: Sequence[str], env: dict[str, str], *, cwd: str = inside.WORKSPACE, merge: bool = False
    ) -> Process:
        """The caller closes it. A program that cannot start says why on stderr, and exits with 127."""
        await self._start()
        # A nameless file in memory, since it holds secrets. Python from conda has no `memfd_create`.
        described = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
        os.write(described, json.dumps({"argv": argv, "env": inside.ENVIRONMENT | env, "cwd": cwd}).encode())
        stdin, stdout = os.pipe(), os.pipe()
        stderr = stdout if merge else os.pipe()
        pipes = Pipe(stdin[1]), Pipe(stdout[0]), None if merge else Pipe(stderr[0])
        process = Process(self, next(self._ids), *pipes, asyncio.get_running_loop().create_future())
        self._processes[process.id] = process
        theirs = [described, stdin[0], stdout[1], stderr[1]]
        self.tell({"do": "spawn", "id": process.id}, theirs)
        for descriptor in set(theirs):
            os.close(descriptor)
        return process

    async def run(
        self, argv: Sequence[str], env: dict[str, str], *, stdin: bytes = b"", keep: int = 2**20
    ) -> tuple[int, bytes, bytes]:
        """Run a program to its end. Returns its exit code, and the last `keep` bytes of stdout and of stderr."""
        process = await self.spawn(argv, env)

        async def feed() -> None:
            await process.stdin.write(stdin)
            process.stdin.close()

        async def tail(pipe: Pipe | None) -> bytes:
            kept = bytearray()
            while pipe and (data := await pipe.read()):
                kept += data
                del kept[:-keep]
                await asyncio.sleep(0)
            return bytes(kept)

        try:
            _, out, errors = await asyncio.gather(feed(), tail(process.stdout), tail(process.stderr))
            return await process.wait(), out, errors
        finally:
            process.signal()
            process.close()

    async def socket(self) -> socket.socket:
        """A new TCP socket in the sandbox's network."""
        await self._start()
        return await self._new_socket()

    def destroy(self) -> None:
        """When this returns, no process inside is alive."""
        loop = asyncio.get_running_loop()
        for listening in filter(None, (self._heard, *self._listeners.values())):
            loop.remove_reader(listening)
            listening.close()
        self._heard, self._listeners = None, {}
        self._walls.destroy()
        for process_id in list(self._processes):
            self._exited(process_id, KILLED)
        while self._sockets:
            if not (waiting := self._sockets.popitem()[1]).done():
                waiting.set_exception(Failure("sandbox_unavailable", "The sandbox ended as it was starting."))

    def tell(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> None:
        if self._heard:
            with suppress(OSError):  # The runner has died, and `_hear` is about to find that out.
                socket.send_fds(self._heard, [json.dumps(request).encode()], descriptors)

    async def _start(self) -> None:
        async with self._starting:
            loop = asyncio.get_running_loop()
            if not self._walls.control:
                self._walls.start(self._walls.mounts)
            if not self._heard and (control := self._walls.control):
                self._heard = control
                control.setblocking(False)
                loop.add_reader(control, self._hear, control)
            for port in self._services.keys() - self._listeners.keys():
                listener = await self._new_socket()
                listener.bind(("127.0.0.1", port))
                listener.listen(128)
                self._listeners[port] = listener
                loop.add_reader(listener, self._accept, listener, port)

    async def _new_socket(self) -> Any:
        request_id = next(self._ids)
        made = self._sockets[request_id] = asyncio.get_running_loop().create_future()
        self.tell({"do": "socket", "id": request_id})
        return await made

    def _accept(self, listener: Any, port: int) -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            connection.setblocking(False)
            self._services[port](connection)

    def _hear(self, control: Any) -> None:
        try:
            packet, descriptors, _, _ = socket.recv_fds(control, 4096, 1)
            reply = json.loads(packet)
            if descriptors:
                made = socket.socket(fileno=descriptors[0])
                made.setblocking(False)
                if not (waiting := self._sockets.pop(reply["id"])).done():
                    waiting.set_result(made)
            else:
                self._exited(reply["id"], int(reply["code"]))
        except BlockingIOError:
            pass
        except (OSError, ValueError, LookupError, TypeError):
            self.destroy()

    def _exited(self, process_id: int, code: int) -> None:
        process = self._processes.pop(process_id)
        process.exit.set_result(code)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.exited()
