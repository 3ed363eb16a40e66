"""A Modbus device as a plant file defines it."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tagwright.drivers.driver import DeviceSpec, Driver, Host, Port
from tagwright.drivers.hosts import HostName
from tagwright.drivers.modbus.slot import slot_of
from tagwright.drivers.point import Order, Point
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Flag, Name, Period, fields_by_choice

AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
Pause = Annotated[int, Field(ge=0, le=60_000)]


class ModbusDevice(DeviceSpec):
    """One Modbus unit. Devices with the same host and port, or serial port, share a connection."""

    model_config = fields_by_choice(
        "framing", tcp="host port", rtuOverTcp="host port", rtu="serialPort baudRate parity stopBits"
    )
    point_fields: ClassVar[frozenset[str]] = frozenset(
        {"address", "order", "bit", "length", "sentinels", "poll_ms"}
    )

    kind: Literal["modbus"]
    framing: Literal["tcp", "rtuOverTcp", "rtu"] = "tcp"
    host: HostName | None = None
    port: Port = 502
    unit_id: int = Field(1, ge=0, le=255)
    poll_ms: Period = 1000
    order: Order = "ABCD"
    """For tags that give none of their own."""
    read_retries: int = Field(1, ge=0, le=10)
    """How often an unanswered read is repeated before the device is offline. A write never is."""

    serial_port: Name | None = None
    baud_rate: int = Field(9600, ge=50, le=12_000_000)
    parity: Annotated[Literal["none", "even", "odd"], AnyCase] = "none"
    stop_bits: int = Field(1, ge=1, le=2)
    local_echo: Flag = False
    """For two-wire adapters that hear their own requests."""
    request_gap_ms: Pause = 0
    connect_delay_ms: Pause = 0

    max_read_registers: int = Field(125, ge=1, le=125)
    max_read_bits: int = Field(2000, ge=1, le=2000)
    max_write_registers: int = Field(123, ge=1, le=123)
    max_gap: int = Field(0, ge=0, le=2000)
    """How many unused addresses in a row a read may cover, to save a request."""
    write_registers_with: Annotated[Literal["auto", "fc6", "fc16"], AnyCase] = "auto"
    write_coils_with: Annotated[Literal["fc5", "fc15"], AnyCase] = "fc5"
    mask_write: Flag = False
    """Write a register's bits with function 22, in place of reading and writing the whole register."""

    @model_validator(mode="after")
    def _check_line(self) -> Self:
        if self.framing == "rtu":
            if self.host is not None:
                raise BadField(
                    "framing: rtu is for a serialPort. For RTU frames through a host, write "
                    "framing: rtuOverTcp",
                    "framing",
                )
            if self.serial_port is None or "://" in self.serial_port:
                raise BadField("framing: rtu needs a port, such as serialPort: /dev/ttyUSB0", "serialPort")
        elif self.serial_port is not None:
            raise BadField("a serialPort needs framing: rtu, and no host", "serialPort")
        elif self.host is None:
            raise BadField("give the device's address, such as host: 192.168.0.10", "host")
        if self.framing != "tcp" and self.unit_id == 0:
            raise BadField(
                "on RTU, unit 0 is a broadcast, which every device obeys and none answers. Write the "
                "device's own address, usually 1 to 247",
                "unitId",
            )
        if self.framing == "tcp" and self.local_echo:
            raise BadField("only an RTU line can echo. Remove localEcho, or set framing", "localEcho")
        return self

    def check_point(self, point: Point) -> None:
        count = slot_of(point, self.order).codec.count
        limits = {"maxReadRegisters": self.max_read_registers}
        if point.writable:
            limits["maxWriteRegisters"] = self.max_write_registers
            if self.write_registers_with == "fc6":
                limits["writeRegistersWith: fc6"] = 1
        for setting, limit in limits.items():
            if count > limit:
                raise BadField(
                    f"this {point.type} takes {count} registers, which must go in one request, and the "
                    f"device's {setting} allows {limit}. Change that, or make several smaller tags",
                    "length" if point.type == "string" else "type",
                )

    def driver(self, points: Sequence[Point], host: Host) -> Driver:
        from tagwright.drivers.modbus.driver import ModbusDriver

        return ModbusDriver(self, points, host)
