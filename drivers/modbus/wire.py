"""One open socket or serial port: sends a request, and picks its reply out of what arrives.

This uses pymodbus's framers and serial transport, but not its client. The client takes a reply with
transaction id 0 for any request and one from any unit for unit 0, waits out the timeout on a socket that
has closed, and does not say why it could not connect.
"""

import asyncio
import errno
import logging
import os
import socket
import struct
import termios
from contextlib import suppress

from pymodbus.framer.base import FramerRTU, FramerSocket
from pymodbus.transport.serialtransport import SerialTransport

from tagwright.drivers.driver import Offline
from tagwright.drivers.modbus.requests import Request
from tagwright.drivers.modbus.spec import ModbusDevice
from tagwright.runtime.clock import Clock

# It logs an error for every byte of noise. Ours is one line for each outage.
logging.getLogger("pymodbus.logging").setLevel(logging.CRITICAL)

_MAX_UNFRAMED_BYTES = 1024


class NoReply(Exception):
    """A request went out, and the time ran out or the connection ended."""


class Wire(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, spec: ModbusDevice, clock: Clock) -> None:
        self.is_open = False
        self.heard_at = 0.0
        """When the last bytes arrived, other than our own echo."""
        self._spec = spec
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._is_rtu = spec.framing != "tcp"
        self._framer = (FramerRTU if self._is_rtu else FramerSocket)(False, None)
        self._transaction = 0
        self._request = Request(b"", b"", 0)
        self._frame = self._received = b""
        self._echo_bytes_due = 0
        self._reply: asyncio.Future[bytes] | None = None
        self._discarded = ""

    async def open(self) -> None:
        spec = self._spec
        try:
            if spec.serial_port is None:
                async with self._clock.timeout(spec.timeout_ms / 1000):
                    await self._loop.create_connection(lambda: self, str(spec.host), spec.port)
            else:
                settings = spec.baud_rate, 8, spec.parity[0].upper(), spec.stop_bits
                self._transport = SerialTransport(self._loop, self, spec.serial_port, *settings, 0)
                self._transport.setup()
                self.is_open = True
        except (OSError, ValueError, termios.error) as error:
            place = spec.serial_port or f"{spec.host}:{spec.port}"
            raise Offline(f"cannot connect to {place}: {_explain(error)}") from None

    def close(self, *, discard_unsent: bool = False) -> None:
        if not self.is_open:
            return
        if discard_unsent and (connection := self._transport.get_extra_info("socket")):
            # Otherwise the kernel keeps trying, and delivers a write once the cable is back in.
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._transport.abort()
        self.connection_lost(None)

    async def ask(self, request: Request, timeout_s: float) -> bytes:
        """Send once. Returns the reply of the same transaction, unit and function, or raises `NoReply`."""
        if not self.is_open:
            raise NoReply("the connection was closed")
        self._request, self._discarded = request, ""
        self._transaction = self._framer.next_transaction_id(self._transaction)
        self._frame = self._framer.intern_encode(request.message, self._transaction)
        if self._is_rtu:
            self._received = b""
            self._echo_bytes_due = len(self._frame) if self._spec.local_echo else 0
        self._reply = self._loop.create_future()
        self._transport.write(self._frame)
        timer = self._clock.call_later(timeout_s, self._time_out, timeout_s)
        try:
            return await self._reply
        finally:
            timer.cancel()
            self._reply = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self._spec.serial_port is None:
            assert isinstance(transport, asyncio.Transport)
            self._transport, self.is_open = transport, True

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        self._fail(f"the connection was lost: {_explain(exc)}" if exc else "the connection was closed")

    def data_received(self, data: bytes) -> None:
        if self._echo_bytes_due:
            data, self._echo_bytes_due = (
                data[self._echo_bytes_due :],
                max(0, self._echo_bytes_due - len(data)),
            )
            if not data:
                return
        self.heard_at = self._clock.monotonic()
        if self._is_rtu and self._reply is None:
            return
        self._received += data
        if self._is_rtu and not self._request.is_write and self._frame.startswith(self._received[:8]):
            # Left alone, an echo would pass for the confirmation of a write.
            if len(self._received) >= len(self._frame):
                self._fail("the line echoes each request. Set localEcho: true")
            return
        while self._received:
            used, _, transaction, message = self._framer.intern_decode(self._received)
            if not used and len(self._received) < _MAX_UNFRAMED_BYTES:
                return
            self._received = self._received[used:] if used else b""
            self._take(transaction, message)

    def _take(self, transaction: int, message: bytes) -> None:
        if self._reply is None or self._reply.done():
            return
        asked = self._request.message
        if not message:
            self._discarded = "bytes that are no valid frame"
        elif transaction != self._transaction:
            self._discarded = "a reply with another transaction id"
        elif message[0] != asked[0]:
            self._discarded = f"a reply from unit {message[0]}"
        elif message[1] & 0x7F != asked[1]:
            self._discarded = "a reply to another function"
        else:
            self._reply.set_result(message)

    def _time_out(self, timeout_s: float) -> None:
        came = self._discarded or ("part of a frame" if self._received else "")
        if self._received and not self._is_rtu:
            self._fail(f"only part of a frame came within {timeout_s * 1000:.0f} ms. Check framing")
            self.close()  # there is no telling where the next frame starts
        silence = f"no reply from unit {self._request.message[0]} within {timeout_s * 1000:.0f} ms"
        self._fail(f"{silence}, only {came}" if came else silence)

    def _fail(self, reason: str) -> None:
        if self._reply is not None and not self._reply.done():
            self._reply.set_exception(NoReply(reason))


def _explain(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return "another program has it open" if error.errno == errno.EAGAIN else os.strerror(error.errno)
    return str(error)
