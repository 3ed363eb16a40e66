"""Requests, each with the only reply that may answer it. pymodbus checks neither counts nor echoes."""

from typing import NamedTuple

from pymodbus.pdu import ModbusPdu
from pymodbus.pdu import data_message as pdus

from tagwright.drivers.modbus.address import Address, Table

ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE, BUSY, NO_PATH, NO_TARGET = 1, 2, 3, 6, 10, 11
_EXCEPTIONS = {
    ILLEGAL_FUNCTION: "illegal function",
    ILLEGAL_ADDRESS: "illegal data address",
    ILLEGAL_VALUE: "illegal data value",
    4: "device failure",
    5: "accepted, but not finished",
    BUSY: "device busy",
    7: "negative acknowledge",
    8: "memory parity error",
    NO_PATH: "the gateway has no path to the unit",
    NO_TARGET: "the unit did not answer the gateway",
}
_READS = {
    Table.COIL: pdus.PDUreadCoils,
    Table.DISCRETE: pdus.PDUreadDiscreteInputs,
    Table.INPUT: pdus.PDUreadInputRegisters,
    Table.HOLDING: pdus.PDUreadHoldingRegisters,
}


class Rejected(Exception):
    """The device answered with a Modbus exception."""

    def __init__(self, code: int) -> None:
        super().__init__(f"exception {code} ({_EXCEPTIONS.get(code, 'not a standard one')})")
        self.code = code


class WrongReply(Exception):
    """The device answered, but not what was asked."""


class Request(NamedTuple):
    message: bytes
    """The unit, the function and its fields, without framing. Replies have the same form."""
    reply_head: bytes
    data_size: int

    @property
    def is_write(self) -> bool:
        return self.data_size == 0

    def data_of(self, reply: bytes) -> bytes:
        """What was read. Raises `Rejected` or `WrongReply`."""
        data = reply[len(self.reply_head) :]
        if len(data) == self.data_size and reply.startswith(self.reply_head):
            return data
        if reply[1] & 0x80 and len(reply) == 3:
            raise Rejected(reply[2])
        if self.is_write:
            raise WrongReply(f"the confirmation {reply[2:].hex(' ')}, not {self.reply_head[2:].hex(' ')}")
        if len(data) == self.data_size:
            raise WrongReply(f"a byte count of {reply[2]}, not {self.data_size}")
        raise WrongReply(f"{len(data)} bytes of data, not {self.data_size}")


def read(unit: int, address: Address, count: int) -> Request:
    message = _READS[address.table](True, unit, address=address.offset, count=count).to_bytes()
    size = (count + 7) // 8 if address.table.holds_bits else count * 2
    return Request(message, message[:2] + bytes([size]), size)


def write_coil(unit: int, offset: int, state: bool, *, multiple: bool) -> Request:
    kind = pdus.PDUwriteMultipleCoils if multiple else pdus.PDUwriteSingleCoil
    return _echoed(kind(True, unit, address=offset, bits=[state]), 6)


def write_registers(unit: int, offset: int, data: bytes, *, multiple: bool) -> Request:
    kind = pdus.PDUwriteMultipleRegisters if multiple else pdus.PDUwriteSingleRegister
    registers = [int.from_bytes(data[at : at + 2]) for at in range(0, len(data), 2)]
    return _echoed(kind(True, unit, address=offset, registers=registers), 6)


def mask_write(unit: int, offset: int, keep: int, add: int) -> Request:
    return _echoed(pdus.PDUmaskWriteRegister(True, unit, address=offset, and_mask=keep, or_mask=add), 8)


def _echoed(pdu: ModbusPdu, echo_size: int) -> Request:
    message = pdu.to_bytes()
    return Request(message, message[:echo_size], 0)
