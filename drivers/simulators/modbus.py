"""A simulated PLC that speaks Modbus TCP."""

import asyncio
import struct
from array import array
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, Self

from pymodbus.constants import ExcCodes
from pymodbus.framer.base import FramerRTU, FramerSocket
from pymodbus.pdu import DefinePDU

from tagwright.drivers.modbus.address import TABLE_SIZE, Address, Table, parse_address
from tagwright.drivers.modbus.codec import Bit
from tagwright.drivers.modbus.slot import Slot, slot_of
from tagwright.drivers.point import Point

_TABLE_OF_FUNCTION = {
    **dict.fromkeys((1, 5, 15), Table.COIL),
    2: Table.DISCRETE,
    4: Table.INPUT,
    **dict.fromkeys((3, 6, 16, 22, 23), Table.HOLDING),
}


class ModbusSimulator:
    """Has every address of all four tables, zero at first, and answers to any unit id.

    Port 0 picks a free port, which `port` then holds. It keeps that port and its memory across a stop.
    """

    def __init__(self, port: int = 0, host: str = "127.0.0.1", *, rtu: bool = False) -> None:
        self.port = port
        self.host = host
        self._framer = (FramerRTU if rtu else FramerSocket)(True, None)
        self._tables = {table: array("H", bytes(2 * TABLE_SIZE)) for table in Table}
        self._server: asyncio.Server | None = None
        self._clients: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.stop()

    async def start(self) -> None:
        if self._server is None:
            self._server = await asyncio.start_server(self._accept, self.host, self.port)
            self.port = self._server.sockets[0].getsockname()[1]

    async def stop(self) -> None:
        """Stop listening and drop every connection."""
        if self._server is not None:
            self._server.close()
            self._server = None
        for writer, task in self._clients.items():
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self._clients.values(), return_exceptions=True)

    def set(self, address: str, value: Any, type: str = "uint16", order: str = "ABCD", **more: Any) -> None:
        """Store a value as a tag with these fields would write it. Inputs can be set too."""
        slot = _slot(address, type, order, more)
        data = slot.codec.encode(value)
        cells = list(data if slot.address.table.holds_bits else struct.unpack(f">{slot.codec.count}H", data))
        if isinstance(slot.codec, Bit):
            cells[0] |= self.load(slot.address, 1)[0] & ~int.from_bytes(slot.codec.mask)
        self.store(slot.address, cells)

    def get(self, address: str, type: str = "uint16", order: str = "ABCD", **more: Any) -> Any:
        """The value that a tag with these fields would read."""
        slot = _slot(address, type, order, more)
        cells = self.load(slot.address, slot.codec.count)
        return slot.codec.decode(struct.pack(f">{len(cells)}H", *cells))

    def load(self, address: Address, count: int) -> list[int]:
        return self._tables[address.table][address.offset : address.offset + count].tolist()

    def store(self, address: Address, cells: Sequence[int]) -> None:
        self._tables[address.table][address.offset : address.offset + len(cells)] = array("H", cells)

    async def answer(self, request: bytes) -> bytes:
        """The reply to a request. Both are the unit, the function and its fields, without framing."""
        refusal = bytes([request[0], request[1] | 0x80])
        if request[1] not in _TABLE_OF_FUNCTION:
            return refusal + bytes([ExcCodes.ILLEGAL_FUNCTION])
        pdu = DefinePDU.pdu_table[request[1]](True, request[0])
        if len(request) != pdu.calculatePduSize(True, request) or pdu.from_bytes(request):
            return refusal + bytes([ExcCodes.ILLEGAL_VALUE])
        return (await pdu.build_response(self._read, self._write)).to_bytes()

    async def respond(self, request: bytes, transaction: int, writer: asyncio.StreamWriter) -> None:
        writer.write(self._framer.intern_encode(await self.answer(request), transaction))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._server is None:  # accepted just before the stop
            writer.transport.abort()
            return
        self._clients[writer] = asyncio.create_task(self._serve(reader, writer))
        self._clients[writer].add_done_callback(lambda _: self._clients.pop(writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        received = b""
        with suppress(OSError), closing(writer):
            while data := await reader.read(4096):
                received += data
                while received:
                    used, _, transaction, request = self._framer.intern_decode(received)
                    if not used:
                        break
                    received = received[used:]
                    if request:
                        await self.respond(request, transaction, writer)
                        await writer.drain()
                received = received[-self._framer.MAX_SIZE :]

    async def _read(self, _unit: int, function: int, offset: int, count: int) -> list[int] | ExcCodes:
        if offset + count > TABLE_SIZE:
            return ExcCodes.ILLEGAL_ADDRESS
        return self.load(Address(_TABLE_OF_FUNCTION[function], offset), count)

    async def _write(self, _unit: int, function: int, offset: int, cells: Sequence[int]) -> ExcCodes | None:
        if offset + len(cells) > TABLE_SIZE:
            return ExcCodes.ILLEGAL_ADDRESS
        self.store(Address(_TABLE_OF_FUNCTION[function], offset), cells)
        return None


def _slot(address: str, type: str, order: str, more: dict[str, Any]) -> Slot:
    if parse_address(address).table.holds_bits or "bit" in more:
        type = "bool"
    fields = {"path": "simulated", "address": address, "type": type, "order": order}
    return slot_of(Point.model_validate(fields | more))
