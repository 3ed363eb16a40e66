"""The one connection to a gateway or serial port, which all units behind it take turns on.

The link knows nothing of a unit's health. It connects when a request needs it, so replacing its socket
for one unit's sake takes no other offline.
"""

import asyncio
import os

from tagwright.drivers.driver import Host, Offline
from tagwright.drivers.modbus.requests import Request, WrongReply
from tagwright.drivers.modbus.spec import ModbusDevice
from tagwright.drivers.modbus.turns import Turns
from tagwright.drivers.modbus.wire import NoReply, Wire
from tagwright.runtime.clock import Clock

SILENCES_BEFORE_NEW_SOCKET = 3
OVERDUE_FOR_TIMEOUTS = 10
"""How long an RTU unit is suspected of still owing a reply."""
RTU_DRAIN_S = 0.05
"""A serial server may hand what it had buffered to a new connection."""
MAX_PARTING_WAIT_S = 0.5
_LINE_SETTINGS = ("framing", "baudRate", "parity", "stopBits", "localEcho")


class Link:
    def __init__(self, clock: Clock) -> None:
        self.turns = Turns()
        self._clock = clock
        self._users: list[ModbusDevice] = []
        self._wire: Wire | None = None
        self._quiet_until = 0.0
        self._silences = 0
        self._overdue_until: dict[int, float] = {}
        self._rtu_in_flight: set[asyncio.Task[bytes]] = set()

    @staticmethod
    def of(spec: ModbusDevice, host: Host) -> "Link":
        """A link outlives its users, because a late reply can outlive the connection that asked for it."""
        place = (
            os.path.realpath(spec.serial_port) if spec.serial_port else (str(spec.host).lower(), spec.port)
        )
        link: Link = host.shared.setdefault((Link, place), Link(host.clock))
        return link

    def join(self, spec: ModbusDevice) -> None:
        if self._users:
            ours, theirs = spec.model_dump(), self._users[0].model_dump()
            for setting in _LINE_SETTINGS:
                if ours[setting] != theirs[setting]:
                    raise Offline(
                        f'it shares its line with "{theirs["name"]}", whose {setting} is {theirs[setting]}. '
                        "Give both the same"
                    )
        self._users.append(spec)

    async def leave(self, spec: ModbusDevice) -> None:
        self._users.remove(spec)
        try:
            if self._rtu_in_flight and not self._users:
                await asyncio.wait(self._rtu_in_flight, timeout=MAX_PARTING_WAIT_S)
        finally:
            if not self._users and self._wire is not None:
                self._wire.close()

    async def ready(self, spec: ModbusDevice) -> Wire:
        """Connect if need be, and wait until the line may be used. Needs the turn. Raises `Offline`."""
        if self._rtu_in_flight:
            await asyncio.wait(self._rtu_in_flight)
        wire = old_wire = self._wire
        if wire is None or not wire.is_open:
            wire = self._wire = Wire(spec, self._clock)
            await wire.open()
            self._silences = 0
            delay_s = max(user.connect_delay_ms for user in (spec, *self._users)) / 1000
            self._stay_quiet(delay_s if spec.framing == "tcp" else max(delay_s, RTU_DRAIN_S))
        if (wait_s := self._quiet_until - self._clock.monotonic()) > 0:
            await self._clock.sleep(wait_s)
        if gap_s := _gap_s(spec):
            give_up_at = self._clock.monotonic() + gap_s + spec.timeout_ms / 1000
            while (wait_s := min(wire.heard_at + gap_s, give_up_at) - self._clock.monotonic()) > 0:
                await self._clock.sleep(wait_s)
        if wire.is_open:
            return wire
        if wire is old_wire:
            return await self.ready(spec)
        raise Offline("the device closed the connection at once. It may have no more connections to give")

    async def exchange(self, spec: ModbusDevice, request: Request) -> bytes:
        """Send a request and return the data of its reply. Needs the turn.

        Raises `Offline` if nothing was sent, and otherwise `NoReply`, `Rejected` or `WrongReply`.
        """
        if self._overdue_until and not request.is_write:
            await self._outwait_overdue_reply(spec, request)
        reply = await self._ask(spec, request)
        try:
            return request.data_of(reply)
        except WrongReply:
            if spec.framing != "tcp":  # it may have been a late one, with ours still to come
                self._stay_quiet(spec.timeout_ms / 1000)
            raise

    async def _outwait_overdue_reply(self, spec: ModbusDevice, request: Request) -> None:
        """RTU has no transaction id, so a unit's first reply after a silence may be to the older request.

        It is thrown away. The pause after it is longer than the time between the two requests, so that a
        second reply falls inside it even if every reply takes that long.
        """
        if self._overdue_until.pop(spec.unit_id, 0) > self._clock.monotonic():
            await self._ask(spec, request)
            self._stay_quiet(2.5 * spec.timeout_ms / 1000)

    async def _ask(self, spec: ModbusDevice, request: Request) -> bytes:
        transaction = self._transact(spec, request, await self.ready(spec))
        if spec.framing == "tcp":
            return await transaction
        # If a reload cancels the asker, the reply is still awaited. Giving up would idle the line for long.
        task = asyncio.create_task(transaction)
        self._rtu_in_flight.add(task)
        task.add_done_callback(self._landed)
        return await asyncio.shield(task)

    def _landed(self, task: asyncio.Task[bytes]) -> None:
        self._rtu_in_flight.remove(task)
        if not task.cancelled():
            task.exception()  # which may have no asker left to take it

    async def _transact(self, spec: ModbusDevice, request: Request, wire: Wire) -> bytes:
        timeout_s = spec.timeout_ms / 1000
        if spec.serial_port is not None:
            timeout_s += (len(request.message) + request.data_size + 10) * _character_s(spec)
        sent_at = self._clock.monotonic()
        try:
            reply = await wire.ask(request, timeout_s)
        except (NoReply, asyncio.CancelledError):
            self._abandon(spec, request, wire, sent_at, timeout_s)
            raise
        self._silences = 0
        if spec.request_gap_ms:
            self._stay_quiet(spec.request_gap_ms / 1000)
        return reply

    def _abandon(
        self, spec: ModbusDevice, request: Request, wire: Wire, sent_at: float, timeout_s: float
    ) -> None:
        self._silences += 1
        if spec.framing != "tcp":
            self._stay_quiet(sent_at + 2 * timeout_s - self._clock.monotonic())
            if wire.heard_at < sent_at and not request.is_write:
                self._overdue_until[spec.unit_id] = sent_at + OVERDUE_FOR_TIMEOUTS * timeout_s
        # With other units on a Modbus TCP link, one's silence says little about the socket.
        may_be_half_open = len(self._users) == 1 or self._silences >= SILENCES_BEFORE_NEW_SOCKET
        if spec.framing == "rtuOverTcp" or (spec.framing == "tcp" and (may_be_half_open or request.is_write)):
            wire.close(discard_unsent=True)

    def _stay_quiet(self, for_s: float) -> None:
        self._quiet_until = max(self._quiet_until, self._clock.monotonic() + for_s)


def _character_s(spec: ModbusDevice) -> float:
    return (9 + (spec.parity != "none") + spec.stop_bits) / spec.baud_rate


def _gap_s(spec: ModbusDevice) -> float:
    """The silence before a request. On a serial line 3.5 characters of it mark the start of a frame."""
    frame_gap_s = max(3.5 * _character_s(spec), 0.00175) if spec.serial_port else 0
    return max(spec.request_gap_ms / 1000, frame_gap_s)
