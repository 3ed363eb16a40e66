"""A broker that does on cue what mosquitto cannot be made to do. It knows only short packets."""

import asyncio
from contextlib import suppress

CONNECT, PUBLISH, SUBSCRIBE, PING = 1, 3, 8, 12


def packet(first, body):
    return bytes([first, len(body)]) + body


def message(topic, payload):
    """As MQTT 3.1.1 has it, at QoS 0."""
    return packet(0x30, len(topic).to_bytes(2) + topic.encode() + payload.encode())


class OldBroker:
    """Speaks 3.1.1 only. `on_publish` gets the confirmation's bytes, and gives those to send."""

    def __init__(self, *, refused=(), on_publish=lambda confirmation: confirmation, greeting=None):
        self.versions, self.published = [], []
        self._refused, self._on_publish, self._greeting = refused, on_publish, greeting

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        self.writer = writer
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while True:
                first, length = await reader.readexactly(2)
                writer.write(self._answer(first >> 4, await reader.readexactly(length)))
        writer.close()

    def _answer(self, kind, body):
        if kind == CONNECT:
            self.versions.append(body[6])
            return self._greeting or packet(0x20, bytes([0, body[6] != 4]))
        if kind == SUBSCRIBE:
            codes, rest = [], body[2:]
            while rest:
                codes.append(0x80 if rest[2 : 2 + rest[1]].decode() in self._refused else 1)
                rest = rest[3 + rest[1] :]
            return packet(0x90, body[:2] + bytes(codes))
        if kind == PUBLISH:
            rest = body[2 + body[1] :]
            self.published.append(rest[2:].decode())
            return self._on_publish(packet(0x40, rest[:2]))
        return packet(0xD0, b"") if kind == PING else b""
