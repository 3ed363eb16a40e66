"""Where a tag is in a device and how it is encoded, checked and worked out from its definition."""

from dataclasses import dataclass

from tagwright.drivers.modbus.address import HOW_TO_WRITE, TABLE_SIZE, Address, Table, parse_address
from tagwright.drivers.modbus.codec import NUMBER_FORMATS, Bit, Codec, Number, Text
from tagwright.drivers.point import Point
from tagwright.runtime.errors import BadField

_REGISTER_TYPES = f"{', '.join(NUMBER_FORMATS)}, string with a length, or bool with a bit"


@dataclass(frozen=True, slots=True)
class Slot:
    path: str
    address: Address
    codec: Codec

    @property
    def end(self) -> int:
        """The offset after its last register or coil."""
        return self.address.offset + self.codec.count


def slot_of(point: Point, device_order: str = "ABCD") -> Slot:
    """Raises `BadField`. Nothing is guessed, since any two bytes can be read as some number."""
    if point.address is None:
        raise BadField(f"a Modbus tag needs an address. {HOW_TO_WRITE}", "address")
    try:
        address = parse_address(point.address)
    except ValueError as error:
        raise BadField(str(error), "address") from None
    if point.writable and not address.table.is_writable:
        raise BadField(
            f"{address} is an input, which Modbus cannot write. Remove writable, or use a coil (00001) or "
            "a holding register (40001)",
            "writable",
        )
    if point.length is not None and point.type != "string":
        raise BadField("only a string has a length. Remove it, or write type: string", "length")
    if address.table.holds_bits:
        codec: Codec = _coil(point, address)
    else:
        codec = _register(point, address, point.order or device_order)
    if not isinstance(codec, Number):
        given = {"scale": point.scale != 1, "offset": point.offset != 0, "sentinels": point.sentinels}
        for field in filter(given.get, given):
            raise BadField(f"{field} is for numbers, and this tag is not one. Remove it", field)
    if address.offset + codec.count > TABLE_SIZE:
        raise BadField(
            f"this {point.type} takes {codec.count} registers, so at {address} it runs past the table's "
            f"end. The last address that fits is {Address(address.table, TABLE_SIZE - codec.count)}",
            "address",
        )
    return Slot(point.path, address, codec)


def _coil(point: Point, address: Address) -> Bit:
    if point.type not in (None, "bool"):
        raise BadField(
            f"{address} is a single bit. Write type: bool, or if a register is meant, an address such as "
            f"{Address(Table.HOLDING, address.offset)} or holding:{point.address}"
            if str(point.address).isdecimal()
            else f"{address} is a single bit. Write type: bool",
            "type",
        )
    if point.bit is not None:
        raise BadField(f"{address} is a single bit already. Remove bit", "bit")
    return Bit()


def _register(point: Point, address: Address, order: str) -> Codec:
    if point.bit is not None:
        if point.type not in (None, "bool"):
            raise BadField("a bit is true or false. Write type: bool, or remove bit", "type")
        if not 0 <= point.bit <= 15:
            raise BadField(
                "a register has bits 0 (the lowest) to 15. If the manual counts them from 1, subtract 1. "
                "For a higher bit of a 32-bit value, use the register that holds it",
                "bit",
            )
        return Bit.of_register(point.bit, order)
    if point.type == "bool":
        raise BadField(f"{address} has 16 bits. Say which one is meant: bit: 0 is the lowest", "bit")
    if point.type == "string":
        if point.length is None or point.length < 1:
            raise BadField("a string needs its length in bytes, two to a register: length: 16", "length")
        return Text(point.length, order)
    if point.type not in NUMBER_FORMATS:
        raise BadField(
            f"Modbus does not tell what {address} holds, so give the type from the device's manual: "
            f"{_REGISTER_TYPES}. INT is int16, WORD is uint16, DINT is int32 and REAL is float32",
            "type",
        )
    try:
        return Number(point, order)
    except ValueError as error:
        raise BadField(str(error), "sentinels") from None
