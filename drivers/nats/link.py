"""One connection to a NATS server. It never reconnects, so nothing given to it can go out on a later one."""

import asyncio
import os
import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from tagwright.drivers.nats.security import sign_in_options, tls_context
from tagwright.drivers.nats.spec import NatsSpec
from tagwright.runtime.errors import Refusal, Unavailable

CONNECT_WITHIN_S = 3
CLOSE_WITHIN_S = 0.5
PING_EVERY_S = 2
MAX_WAITING_MESSAGES = 20_000
MAX_WAITING_BYTES = 16 << 20

_FAILURES = (OSError, errors.Error, ValueError)  # The last is for a server that speaks another protocol.


class Link:
    def __init__(self, url: str, on_overflow: Callable[[], None]) -> None:
        self.url = url
        self._client = Client()
        self._on_overflow = on_overflow
        self._error: BaseException | None = None
        self._outgoing: deque[tuple[str, bytes]] = deque()
        self._outgoing_bytes = 0
        self._wanted = asyncio.Event()

    async def open(
        self, spec: NatsSpec, folder: Path, subject: str, receive: Callable[[bytes], Awaitable[None]]
    ) -> None:
        """Call `close` afterwards, also if this fails. What is sent from now on follows the subscription."""
        options = sign_in_options(spec, folder)
        if self.url.startswith("tls:"):
            options["tls"] = await asyncio.to_thread(tls_context, spec, folder)

        async def take(message: Msg) -> None:
            await receive(message.data)

        try:
            async with asyncio.timeout(CONNECT_WITHIN_S):
                await self._client.connect(
                    self.url,
                    name=subject,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,  # It counts for the first connection too, and 0 is no limit.
                    reconnect_time_wait=0,
                    connect_timeout=CONNECT_WITHIN_S,
                    ping_interval=PING_EVERY_S,
                    error_cb=self._note,
                    **options,
                )
                await self._client.subscribe(
                    subject,
                    cb=take,
                    pending_msgs_limit=MAX_WAITING_MESSAGES,
                    pending_bytes_limit=MAX_WAITING_BYTES,
                )
        except _FAILURES as error:
            raise self._failure(self._error or error) from None

    async def _note(self, error: Exception) -> None:
        if isinstance(error, errors.SlowConsumerError):
            self._on_overflow()
        else:
            self._error = error

    def send(self, subject: str, data: bytes) -> None:
        if len(data) > self._client.max_payload:
            raise Refusal(
                f"it has {len(data):,} bytes, and the server's max_payload is {self._client.max_payload:,}"
            )
        if self._client.is_closed:
            raise self._lost()
        if self._outgoing_bytes > MAX_WAITING_BYTES:
            raise Unavailable(f"NATS at {self.url} is not taking what was sent before")
        self._outgoing.append((subject, data))
        self._outgoing_bytes += len(data)
        self._wanted.set()

    async def serve(self) -> NoReturn:
        """Raises `Unavailable` when the connection has ended."""
        writing = asyncio.create_task(self._keep_writing())
        try:
            # The library's own notice comes once its socket has closed, which a dead line holds up.
            while not self._client.is_closed and not writing.done():
                await asyncio.wait([writing], timeout=0.1)
        finally:
            writing.cancel()
        raise self._lost()

    async def _keep_writing(self) -> None:
        with suppress(*_FAILURES):
            # The library swallows a cancellation that finds it waiting for room.
            while not self._client.is_closed:
                await self._wanted.wait()
                self._wanted.clear()
                await self._write()

    async def _write(self) -> None:
        while self._outgoing:
            subject, data = self._outgoing.popleft()
            self._outgoing_bytes -= len(data)
            await self._client.publish(subject, data)

    async def close(self) -> None:
        with suppress(*_FAILURES):
            async with asyncio.timeout(CLOSE_WITHIN_S):
                with suppress(*_FAILURES):
                    await self._write()
                await self._client.close()

    def _lost(self) -> Unavailable:
        return self._failure(self._client.last_error or errors.UnexpectedEOF())

    def _failure(self, error: BaseException) -> Unavailable:
        return Unavailable(f"NATS at {self.url} {_in_words(error)}")


def _in_words(error: BaseException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}): see tls:// and caFile"
    if isinstance(error, ssl.SSLError):
        return f"refused the TLS connection ({error.reason}): it may want a certFile that it trusts"
    if isinstance(error, errors.SecureConnWantedError):
        return "does not offer TLS"
    if isinstance(error, errors.UnexpectedEOF):
        return "closed the connection"
    if isinstance(error, TimeoutError | errors.StaleConnectionError):
        return "does not answer"
    if isinstance(error, OSError):
        number = error.errno or 0
        return f"cannot be reached: {os.strerror(number) if number > 0 else error.strerror or error}"
    if "authorization violation" in str(error).lower():
        return "refused the credentials: see auth"
    return f"cannot be used: {str(error).removeprefix('nats: ')[:200]}"
