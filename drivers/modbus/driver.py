"""Polls and writes one Modbus unit."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tagwright.drivers.driver import Driver, Host, Offline, Poll
from tagwright.drivers.modbus import requests
from tagwright.drivers.modbus.address import Address, Table
from tagwright.drivers.modbus.blocks import Block, plan
from tagwright.drivers.modbus.codec import Bit
from tagwright.drivers.modbus.link import Link
from tagwright.drivers.modbus.requests import Rejected, Request, WrongReply
from tagwright.drivers.modbus.slot import Slot, slot_of
from tagwright.drivers.modbus.spec import ModbusDevice
from tagwright.drivers.modbus.wire import NoReply
from tagwright.drivers.point import Point
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

_UNREACHABLE = (requests.NO_PATH, requests.NO_TARGET)
_BAD_RANGE = (requests.ILLEGAL_ADDRESS, requests.ILLEGAL_VALUE)
_NO_EFFECT = (requests.ILLEGAL_FUNCTION, *_BAD_RANGE, requests.BUSY, requests.NO_PATH)
_IF_FUNCTION_IS_ILLEGAL = {
    5: "Set writeCoilsWith: fc15 on the device",
    15: "Set writeCoilsWith: fc5 on the device",
    6: "Set writeRegistersWith: fc16 on the device",
    16: "Set writeRegistersWith: fc6 on the device, and write only 16-bit tags",
    22: "Set maskWrite: false on the device",
}


class _Read:
    """A planned block, with the halves that stand in for it since the device refused it."""

    def __init__(self, block: Block, unit: int) -> None:
        self.block = block
        self.request = requests.read(unit, block.address, block.count)
        self.halves: list[_Read] = []
        self.is_refused = False


class ModbusDriver(Driver):
    def __init__(self, spec: ModbusDevice, points: Sequence[Point], host: Host) -> None:
        self._spec = spec
        self._report = host.report
        self._link = Link.of(spec, host)
        self._has_joined = self._has_answered = False
        self._slots = {point.path: slot_of(point, spec.order) for point in points}
        self._block_of: dict[str, Block] = {}
        by_period: dict[int, list[Slot]] = defaultdict(list)
        for point in points:
            by_period[point.poll_ms or spec.poll_ms].append(self._slots[point.path])
        self.polls = [
            Poll(period_ms / 1000, partial(self._poll, self._plan(slots)))
            for period_ms, slots in sorted(by_period.items())
        ] or [Poll(spec.poll_ms / 1000, self._probe)]

    async def connect(self) -> None:
        self._link.join(self._spec)
        self._has_joined = True
        await self._link.turns.take(to_write=False)
        try:
            await self._link.ready(self._spec)
        finally:
            self._link.turns.give_back()

    async def close(self) -> None:
        if self._has_joined:
            self._has_joined = False
            await self._link.leave(self._spec)

    async def write(self, point: Point, value: Any) -> Any:
        slot = self._slots[point.path]
        data = slot.codec.encode(value)
        await self._link.turns.take(to_write=True)
        try:
            request = await self._write_request(slot, data)
            self._block_of[slot.path].forget(slot)
            await self._send(request, slot.address)
        finally:
            self._link.turns.give_back()
        return slot.codec.decode(data)

    def _plan(self, slots: list[Slot]) -> list[_Read]:
        spec = self._spec
        blocks = plan(
            slots, max_registers=spec.max_read_registers, max_bits=spec.max_read_bits, max_gap=spec.max_gap
        )
        return [self._use(block) for block in blocks]

    def _use(self, block: Block) -> _Read:
        self._block_of |= {slot.path: block for slot in block.slots}
        return _Read(block, self._spec.unit_id)

    async def _poll(self, reads: list[_Read]) -> None:
        for index, read in enumerate(reads):
            if await self._refresh(read) and read.halves:
                # What the split was for is gone, as after a download to the PLC.
                reads[index] = self._use(Block(read.block.slots))

    async def _refresh(self, read: _Read) -> bool:
        """Read a block and report it. True if a part of it that the device used to refuse has answered."""
        if read.halves:
            return any([await self._refresh(half) for half in read.halves])
        block = read.block
        try:
            data = await self._read(read.request)
        except (Rejected, WrongReply) as error:
            if isinstance(error, Rejected) and error.code in _BAD_RANGE:
                read.is_refused = True
                read.halves = [self._use(half) for half in block.halves()]
                if read.halves:
                    return await self._refresh(read)
            self._report(block.failure(f"the device answered the read at {block.address} with {error}"))
            return False
        # Nothing was awaited since the turn ended, so no write can have come between.
        if readings := block.changes(data):
            self._report(readings)
        was_refused, read.is_refused = read.is_refused, False
        return was_refused

    async def _probe(self) -> None:
        """A device without tags is online if it answers anything, a refusal included."""
        with suppress(Rejected, WrongReply):
            await self._read(requests.read(self._spec.unit_id, Address(Table.HOLDING, 0), 1))

    async def _read(self, request: Request) -> bytes:
        # A unit that is not known to be there gets one try, since it holds up all others on its line.
        retries = self._spec.read_retries if self._has_answered else 0
        while True:
            await self._link.turns.take(to_write=False)
            try:
                data = await self._link.exchange(self._spec, request)
                self._has_answered = True
                return data
            except NoReply as silence:
                if not retries:
                    raise Offline(str(silence)) from None
            except Rejected as rejection:
                if rejection.code not in _UNREACHABLE:
                    self._has_answered = True
                    if rejection.code != requests.BUSY or not retries:
                        raise
                elif not retries:
                    raise Offline(f"unit {self._spec.unit_id} cannot be reached: {rejection}") from None
            finally:
                self._link.turns.give_back()
            retries -= 1

    async def _write_request(self, slot: Slot, data: bytes) -> Request:
        spec, (table, offset) = self._spec, slot.address
        if table.holds_bits:
            return requests.write_coil(
                spec.unit_id, offset, any(data), multiple=spec.write_coils_with == "fc15"
            )
        if isinstance(slot.codec, Bit):
            keep, add = int.from_bytes(slot.codec.mask) ^ 0xFFFF, int.from_bytes(data)
            if spec.mask_write:
                return requests.mask_write(spec.unit_id, offset, keep, add)
            try:
                register = await self._link.exchange(spec, requests.read(spec.unit_id, slot.address, 1))
            except (NoReply, Rejected, WrongReply) as error:
                raise Unavailable(f"the other bits of {slot.address} could not be read: {error}") from None
            data = (int.from_bytes(register) & keep | add).to_bytes(2)
        multiple = len(data) > 2 or spec.write_registers_with == "fc16"
        return requests.write_registers(spec.unit_id, offset, data, multiple=multiple)

    async def _send(self, request: Request, address: Address) -> None:
        try:
            await self._link.exchange(self._spec, request)
        except NoReply as silence:
            raise OutcomeUnknown(f"outcome unknown: the write to {address} was sent, but {silence}") from None
        except (Rejected, WrongReply) as error:
            answer = f"the device answered the write to {address} with {error}"
            if not isinstance(error, Rejected) or error.code not in _NO_EFFECT:
                raise OutcomeUnknown(f"outcome unknown: {answer}") from None
            if error.code == requests.ILLEGAL_FUNCTION:
                answer += f". {_IF_FUNCTION_IS_ILLEGAL[request.message[1]]}"
            raise Refusal(answer) from None
