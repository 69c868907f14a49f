"""Runs Daphne's protocols on the event loop's own sockets, which cost far less than Twisted's and push back."""

import asyncio
from typing import Any

from twisted.internet import address, error, interfaces
from twisted.python.failure import Failure
from zope.interface import implementer

UNSENT_BYTES = 256 * 1024
GATHERED_BYTES = 16 * 1024


@implementer(interfaces.IPushProducer)
class Transport(asyncio.Protocol):
    """To asyncio it is a protocol, and to Twisted a transport."""

    def __init__(self, protocol: Any) -> None:
        #: Daphne replaces it when a request becomes a websocket.
        self.protocol = protocol
        self.disconnecting = False
        #: While the client has not taken most of what was sent. It resolves when it has, or has gone.
        self.backed_up: asyncio.Future[None] | None = None
        self._producer: Any = None
        self._gathered = bytearray()
        self._loop = asyncio.get_running_loop()

    def connection_made(self, transport: Any) -> None:
        self._socket = transport
        transport.set_write_buffer_limits(UNSENT_BYTES)
        self._peer, self._host = (_address(transport.get_extra_info(end)) for end in ("peername", "sockname"))
        self.protocol.makeConnection(self)

    def data_received(self, data: bytes) -> None:
        self.protocol.dataReceived(data)

    def eof_received(self) -> None:
        self.abortConnection()

    def connection_lost(self, cause: Exception | None) -> None:
        self.disconnecting, self._producer = True, None
        self.resume_writing()
        self.protocol.connectionLost(Failure(error.ConnectionLost() if cause else error.ConnectionDone()))

    def pause_writing(self) -> None:
        self.backed_up = self._loop.create_future()
        if self._producer:
            self._producer.pauseProducing()

    def resume_writing(self) -> None:
        if waited := self.backed_up:
            self.backed_up = None
            waited.set_result(None)
            if self._producer:
                self._producer.resumeProducing()

    def write(self, data: bytes) -> None:
        """Small writes gather for one turn of the loop, so that a head and its body cost one system call."""
        if not self._gathered:
            self._loop.call_soon(self._flush)
        self._gathered += data
        if len(self._gathered) > GATHERED_BYTES:
            self._flush()

    def write_now(self, data: bytes) -> None:
        self._gathered += data
        self._flush()

    def writeSequence(self, parts: list[bytes]) -> None:
        self.write(b"".join(parts))

    def _flush(self) -> None:
        gathered, self._gathered = self._gathered, bytearray()
        if gathered and not self._socket.is_closing():
            self._socket.write(gathered)

    def loseConnection(self) -> None:
        self._flush()
        self.disconnecting = True
        self._socket.close()

    def abortConnection(self) -> None:
        self.disconnecting = True
        self._socket.abort()

    def getPeer(self) -> Any:
        return self._peer

    def getHost(self) -> Any:
        return self._host

    def registerProducer(self, producer: Any, streaming: bool) -> None:
        self._producer = producer

    def unregisterProducer(self) -> None:
        self._producer = None

    def pauseProducing(self) -> None:
        self._socket.pause_reading()

    def resumeProducing(self) -> None:
        self._socket.resume_reading()

    stopProducing = loseConnection


def _address(found: tuple[Any, ...] | None) -> Any:
    """There is none if the client has already gone."""
    host, port, *_ = found or ("", 0)
    return (address.IPv6Address if ":" in host else address.IPv4Address)("TCP", host, port)
