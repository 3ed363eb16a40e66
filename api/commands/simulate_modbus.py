"""`tagwright simulate modbus`."""

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwright.api.terminal import reporting, simulate
from tagwright.runtime.errors import Refusal

if TYPE_CHECKING:
    from tagwright.drivers.simulators.modbus import ModbusSimulator

RAMP_STEPS = 600
RAMP_STEP_S = 0.1


def modbus(
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ADDRESS[,TYPE[,ORDER]]=VALUE]...",
            help="Such as 00001=true, 40003=812 or 40001,float32,CDAB=21.5. "
            "40001,float32=20..300 goes up and down between the two, once a minute. "
            "40001=65000.. counts up ten times a second, and rolls over.",
        ),
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:5020",
    rtu: Annotated[bool, typer.Option("--rtu", help="Speak RTU over TCP.")] = False,
) -> None:
    """Run a PLC that has every address, zero at first, and answers to any unit id."""
    import asyncio

    from tagwright.api.service import bind, stop_signal
    from tagwright.drivers.simulators.modbus import ModbusSimulator

    async def serve(plc: ModbusSimulator) -> None:
        ramps = [ramp for text in values or () if (ramp := _preset(plc, text))]
        with bind(listen) as trial:
            plc.host, plc.port = trial.getsockname()[:2]
        stop = stop_signal()
        async with plc:
            typer.echo(f"A simulated PLC is listening on {plc.host}:{plc.port}. Ctrl-C stops it.")
            step = 0
            while not stop.is_set():
                for ramp in ramps:
                    ramp(step)
                step += 1
                await asyncio.sleep(RAMP_STEP_S)

    with reporting():
        asyncio.run(serve(ModbusSimulator(rtu=rtu)))


def _preset(plc: "ModbusSimulator", text: str) -> Callable[[int], None] | None:
    """Store a value. For a range, gives the function that moves it to where it is after so many steps."""
    from pydantic import ValidationError

    from tagwright.drivers.point import INTEGER_RANGES
    from tagwright.runtime.model import Plain, untyped

    place, equals, typed = text.partition("=")
    address, *encoding = place.split(",")
    is_text = encoding[:1] == ["string"]
    ends: list[Any] = [typed] if is_text else [untyped(Plain(end)) for end in typed.split("..", 1)]
    if counts_up := ends[1:] == [""]:
        del ends[1]
    size: dict[str, Any] = {"length": len(typed.encode())} if is_text else {}
    try:
        if not equals or len(encoding) > 2:
            raise Refusal("write ADDRESS=VALUE, such as 40003=812 or 40001,float32,CDAB=21.5")
        for end in reversed(ends):
            plc.set(address, end, *encoding, **size)
    except ValidationError as error:
        raise Refusal(f"{text}: {error.errors()[0]['msg']}") from None
    except (Refusal, ValueError) as error:
        raise Refusal(f"{text}: {error}") from None
    if counts_up:
        limits = INTEGER_RANGES.get(encoding[0] if encoding else "uint16")
        if limits is None or type(plc.get(address, *encoding)) is not int:
            raise Refusal(f"{text}: only a whole number in registers can count up")
        least, span = limits[0], limits[1] - limits[0] + 1
        return lambda step: plc.set(address, (ends[0] + step - least) % span + least, *encoding)
    if len(ends) == 1:
        return None
    low, high = ends
    is_whole = not isinstance(plc.get(address, *encoding), float)

    def move(step: int) -> None:
        fraction = 1 - abs(2 * (step % RAMP_STEPS) / RAMP_STEPS - 1)
        exact = Fraction(low) + (Fraction(high) - Fraction(low)) * Fraction(fraction)
        plc.set(address, round(exact) if is_whole else float(exact), *encoding)

    return move


def register(_app: typer.Typer) -> None:
    simulate.command()(modbus)
