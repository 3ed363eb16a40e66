"""aiomqtt's client, with its hooks replaced where a plant cannot live with their defaults.

By itself it takes a refused publish for a good one, lets calls wait on after the connection is lost, reads
one message for each turn of the loop, and leaves its socket open when the broker never answers.
"""

import asyncio
import logging
import math
import socket
import ssl
import struct
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import aiomqtt
from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from tagwright.drivers.driver import Offline
from tagwright.drivers.mqtt.inbox import Inbox
from tagwright.drivers.mqtt.payloads import MAX_PAYLOAD_BYTES
from tagwright.drivers.mqtt.spec import MqttDevice
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

MAX_PACKET_BYTES = 16 << 20
READ_SLICE_S = 0.002
LOGIN_RETRY_S = 15.0  # brokers ban clients that keep trying
_PUBLISH_OVERHEAD_BYTES = 10
# The device logs one line for each outage, and the library would log each attempt.
_SILENT = logging.Logger("mqtt", logging.CRITICAL + 1)


class UnknownVersion(Offline):
    """The broker does not speak this version of MQTT."""


class Client(aiomqtt.Client):
    """For one connection. Callers bound their own waits."""

    def __init__(self, spec: MqttDevice, version: str, client_id: str, password: str | None, inbox: Inbox):
        wishes = None
        if version == "5":
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.MaximumPacketSize = MAX_PACKET_BYTES
            wishes.ReceiveMaximum = 65_535  # or a burst overflows in the broker, where nobody counts it
        super().__init__(
            *spec.endpoint,
            username=spec.auth.username if spec.auth else None,
            password=password,
            identifier=client_id,
            protocol=aiomqtt.ProtocolVersion.V5 if version == "5" else aiomqtt.ProtocolVersion.V311,
            keepalive=math.ceil(spec.keep_alive_ms / 1000),
            timeout=math.inf,
            properties=wishes,
            logger=_SILENT,
        )
        self.pending_calls_threshold = sys.maxsize
        self.lost: Offline | None = None
        self.max_qos = 2
        self.unconfirmed: dict[int, asyncio.Future[int]] = {}
        self._version = version
        self._inbox = inbox
        self._offers: Properties | None = None
        self._leaving = False
        self._pinged = asyncio.Event()

    async def open(self, sock: socket.socket) -> None:
        paho: Any = self._client
        paho._create_socket = lambda: sock
        handle_pubrec, handle_pingresp = paho._handle_pubrec, paho._handle_pingresp
        paho._handle_pingresp = lambda: self._on_pingresp(handle_pingresp)
        paho._handle_pubrec = lambda: self._on_pubrec(paho._in_packet["packet"], handle_pubrec)
        self._client_connect()
        await self._connected
        self.check_alive()

    def check_alive(self) -> None:
        if self.lost is not None:
            raise Offline(str(self.lost)) if self._offers else self.lost

    async def ask_for(self, topics: Sequence[str]) -> dict[str, str]:
        """Subscribe. Gives the topics that the broker refused, each with its reason."""
        self.check_alive()
        codes: Any = await self.subscribe([(topic, 1) for topic in topics])
        self.check_alive()
        return {topic: _words(code) for topic, code in zip(topics, codes, strict=False) if code.is_failure}

    async def catch_up(self) -> None:
        """Return once all that the broker has sent so far has arrived. Retained messages have no end mark."""
        self.check_alive()
        self._pinged.clear()
        self._client._send_pingreq()
        await self._pinged.wait()
        self.check_alive()

    def send(self, topic: str, payload: bytes, qos: int, retain: bool) -> asyncio.Future[int]:
        """The future gives how many messages had arrived when the broker confirmed this one."""
        self.check_alive()
        if qos > self.max_qos:
            raise Refusal(f"the broker takes no qos above {self.max_qos}")
        if retain and not getattr(self._offers, "RetainAvailable", True):
            raise Refusal("the broker does not retain messages")
        limit = getattr(self._offers, "MaximumPacketSize", math.inf)
        if len(topic.encode()) + len(payload) + _PUBLISH_OVERHEAD_BYTES > limit:
            raise Refusal(f"the broker takes messages of up to {limit:,} bytes, topic included")
        sent = self._client.publish(topic, payload, qos, retain)
        if sent.rc:
            raise Unavailable("too many messages wait for the broker")
        confirmed = self.unconfirmed[sent.mid] = self._loop.create_future()
        return confirmed

    def leave(self) -> None:
        """Say goodbye if all went well, and close the socket either way."""
        self._leaving = self.lost is None and self._offers is not None and not self.unconfirmed
        if self._leaving:
            self._client.disconnect()
            self._write()
        self.lose(Offline("the connection was closed"))
        self._client._sock_close()

    def lose(self, why: Offline) -> None:
        if self.lost is not None:
            return
        self.lost = why
        self._loop.call_soon(self._client._sock_close)  # Inside one of its hooks, the library would deadlock.
        self._inbox.changed.set()
        self._pinged.set()
        if not self._connected.done():
            self._connected.set_result(None)
        for answer in self._pending_subscribes.values():
            if not answer.done():
                answer.set_result([])
        while self.unconfirmed:
            if not (confirmed := self.unconfirmed.popitem()[1]).done():
                confirmed.set_exception(OutcomeUnknown(f"the outcome is unknown: {why}"))

    def _read(self) -> None:
        ends = perf_counter() + READ_SLICE_S
        while self.lost is None:
            before = self._inbox.arrivals
            try:
                self._client.loop_read()
            except Exception as error:  # The library has no one exception for bytes that it cannot parse.
                self.lose(Offline(f"the broker's answer is not MQTT ({type(error).__name__})"))
            sock = self._client.socket()
            # The loop is not woken for what TLS has already decrypted.
            is_buffered = isinstance(sock, ssl.SSLSocket) and sock.pending()
            if not is_buffered and (self._inbox.arrivals == before or perf_counter() > ends):
                return

    def _write(self) -> None:
        self._client.loop_write()

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        self._loop.add_reader(sock.fileno(), self._read)
        self._misc_task = self._loop.create_task(self._misc_loop())

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        self._loop.add_writer(sock.fileno(), self._write)

    def _on_socket_close(self, client: Any, userdata: Any, sock: Any) -> None:
        super()._on_socket_close(client, userdata, sock)
        if not self._leaving:
            # Or the kernel would go on trying, and deliver a write long after it was given up.
            with suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _on_connect(self, client: Any, userdata: Any, flags: Any, code: Any, properties: Any = None) -> None:
        if not code.is_failure:
            self._offers, self.max_qos = properties, getattr(properties, "MaximumQoS", 2)
            super()._on_connect(client, userdata, flags, code, properties)
        elif code == "Unsupported protocol version":
            self.lose(UnknownVersion(f"the broker does not speak MQTT {self._version}: change version"))
        elif code in ("Bad user name or password", "Not authorized", "Banned"):
            reason = f"the broker refused the login ({_words(code)}): check auth"
            self.lose(Offline(reason, retry_after_s=LOGIN_RETRY_S))
        else:
            self.lose(Offline(f"the broker refused the connection: {_words(code)}"))

    def _on_disconnect(self, client: Any, data: Any, flags: Any, code: Any, properties: Any = None) -> None:
        if code == "Keep alive timeout":
            reason = "the broker has stopped answering"
        elif self._offers is None:
            reason = "the broker hung up without an answer: check port, tls, certificate and version"
        elif flags.is_disconnect_packet_from_server:
            reason = f"the broker ended the connection: {_words(code)}"
        else:
            reason = "the connection was lost"
        self.lose(Offline(reason))

    def _on_message(self, client: Any, userdata: Any, message: MQTTMessage) -> None:
        # One byte too many is enough to tell that it is too large.
        self._inbox.put(message.topic, bytes(message.payload[: MAX_PAYLOAD_BYTES + 1]), bool(message.retain))

    def _on_publish(self, client: Any, userdata: Any, mid: int, code: ReasonCode, properties: Any) -> None:
        if (confirmed := self.unconfirmed.pop(mid, None)) is None or confirmed.done():
            return
        if code.is_failure:
            kind = Unavailable if code == "Quota exceeded" else Refusal
            confirmed.set_exception(kind(f"the broker refused the message: {_words(code)}"))
        else:
            confirmed.set_result(self._inbox.arrivals)

    def _on_pingresp(self, go_on: Callable[[], Any]) -> Any:
        self._pinged.set()
        return go_on()

    def _on_pubrec(self, packet: bytearray, go_on: Callable[[], Any]) -> Any:
        """At QoS 2 a refusal comes in the first of two answers, where the library does not look."""
        if len(packet) > 2 and (code := ReasonCode(PacketTypes.PUBREC, identifier=packet[2])).is_failure:
            return self._client._do_on_publish(int.from_bytes(packet[:2]), code, self._offers)  # type: ignore[arg-type]
        return go_on()


def _words(code: ReasonCode) -> str:
    return str(code).lower()
