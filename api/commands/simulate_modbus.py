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
            "40001,float32=20..300 goes up and down between the two, once a minute.",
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
                    ramp(1 - abs(2 * step / RAMP_STEPS - 1))
                step = (step + 1) % RAMP_STEPS
                await asyncio.sleep(RAMP_STEP_S)

    with reporting():
        asyncio.run(serve(ModbusSimulator(rtu=rtu)))


def _preset(plc: "ModbusSimulator", text: str) -> Callable[[float], None] | None:
    """Store a value. For a range, gives the function that moves it to a fraction of the way."""
    from pydantic import ValidationError

    from tagwright.runtime.model import Plain, untyped

    place, equals, typed = text.partition("=")
    address, *encoding = place.split(",")
    is_text = encoding[:1] == ["string"]
    ends: list[Any] = [typed] if is_text else [untyped(Plain(end)) for end in typed.split("..", 1)]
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
    if len(ends) == 1:
        return None
    low, high = ends
    is_whole = not isinstance(plc.get(address, *encoding), float)

    def move(fraction: float) -> None:
        exact = Fraction(low) + (Fraction(high) - Fraction(low)) * Fraction(fraction)
        plc.set(address, round(exact) if is_whole else float(exact), *encoding)

    return move


def register(_app: typer.Typer) -> None:
    simulate.command()(modbus)
