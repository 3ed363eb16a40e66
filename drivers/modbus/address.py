"""The two ways to write a Modbus address: the reference `40001`, and the wire offset `holding:0`."""

import re
from enum import IntEnum
from typing import NamedTuple

TABLE_SIZE = 65536


class Table(IntEnum):
    """Each value is the first digit of the table's references."""

    COIL = 0
    DISCRETE = 1
    INPUT = 3
    HOLDING = 4

    @property
    def holds_bits(self) -> bool:
        return self in (Table.COIL, Table.DISCRETE)

    @property
    def is_writable(self) -> bool:
        return self in (Table.COIL, Table.HOLDING)


class Address(NamedTuple):
    table: Table
    offset: int

    def __str__(self) -> str:
        return f"{self.table.value}{self.offset + 1:04} ({self.table.name.lower()}:{self.offset})"


_REFERENCE = re.compile(r"([0134])([0-9]{4,5})")
_OFFSET = re.compile(r"(coil|discrete|input|holding) *: *(?:0x([0-9a-f]{1,8})|([0-9]{1,9}))")
HOW_TO_WRITE = (
    "Write a reference of five or six digits, counted from 1 (coil 00001, discrete input 10001, "
    "input register 30001, holding register 40001), or a table and the offset on the wire, "
    "counted from 0 (coil:0, discrete:0, input:0, holding:0)"
)


def parse_address(text: str) -> Address:
    """Raises `ValueError`. A number's size never decides its table, or whether it counts from 0."""
    typed = text.strip().lower()
    if match := _OFFSET.fullmatch(typed):
        table, offset = Table[match[1].upper()], int(match[2], 16) if match[2] else int(match[3])
    elif match := _REFERENCE.fullmatch(typed):
        table, offset = Table(int(match[1])), int(match[2]) - 1
    elif re.fullmatch("[0-9]{1,4}", typed) and (number := int(typed)):
        raise ValueError(
            f'"{text}" does not say which table it is in. Write {Address(Table.HOLDING, number - 1)} for '
            f"holding register number {number}, holding:{number} if the manual counts from 0, or "
            f'"{number:05}" for coil number {number}'
        )
    elif match := re.fullmatch(r"(.+)[./]([0-9]{1,2})", typed):
        raise ValueError(f"give the register and its bit apart: address: {match[1]} and bit: {int(match[2])}")
    else:
        raise ValueError(f'"{text}" is not a Modbus address. {HOW_TO_WRITE}')
    if not 0 <= offset < TABLE_SIZE:
        raise ValueError(
            f'"{text}" is outside its table, which runs from {Address(table, 0)} to '
            f"{Address(table, TABLE_SIZE - 1)}"
        )
    return Address(table, offset)
