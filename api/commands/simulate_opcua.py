"""`tagwright simulate opcua`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwright.api.terminal import reporting, simulate
from tagwright.runtime.errors import Refusal

if TYPE_CHECKING:
    from tagwright.drivers.simulators.opcua import OpcUaSimulator

RAMP_PERIOD_S = 60
RAMP_STEP_S = 0.1
DEFAULT_VARIABLES = ["Speed=0.0..120.0", "Running=true", "Count,UInt32=0"]
TYPES = (
    "Boolean", "SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Float", "Double",
    "String",
)  # fmt: skip


def opcua(
    variables: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME[,TYPE]=VALUE]...",
            help="Such as Running=true, Lot=A7 or Count,UInt16=812. Speed=0.0..120.0 goes up and down "
            f"between the two, once a minute. Without any: {' '.join(DEFAULT_VARIABLES)}",
        ),
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:4840",
    namespace: Annotated[str, typer.Option(metavar="URI")] = "urn:packer",
) -> None:
    """Run an OPC UA server without security, whose variables anyone who reaches it may write."""
    import asyncio
    import time

    from tagwright.api.service import bind, stop_signal
    from tagwright.drivers.simulators.opcua import OpcUaSimulator

    async def serve() -> None:
        with bind(listen) as trial:
            host, port = trial.getsockname()[:2]
        server = OpcUaSimulator(port, host, namespace=namespace)
        ranges = dict([await _add(server, text) for text in variables or DEFAULT_VARIABLES])
        stop = stop_signal()
        async with server:
            typer.echo(f"A simulated OPC UA server is listening on {server.url}. Ctrl-C stops it. It has:")
            typer.echo("\n".join(f"  {server.address(name)}" for name in ranges))
            began = time.monotonic()
            while not stop.is_set():
                fraction = 1 - abs(2 * ((time.monotonic() - began) / RAMP_PERIOD_S % 1) - 1)
                for name, ends in ranges.items():
                    if len(ends) == 2:
                        await server.set(name, _between(ends[0], ends[1], fraction))
                await asyncio.sleep(RAMP_STEP_S)

    with reporting():
        asyncio.run(serve())


def _between(first: float, last: float, fraction: float) -> float:
    step = (last - first) * fraction
    value = first + (round(step) if isinstance(first, int) else step)
    return min(max(value, min(first, last)), max(first, last))


async def _add(server: "OpcUaSimulator", text: str) -> tuple[str, list[Any]]:
    """Add a variable. Gives its name, and its value or the two ends of its range."""
    from tagwright.runtime.model import Plain, untyped

    place, equals, typed = text.partition("=")
    name, _, type_name = place.partition(",")
    data_type = {known.lower(): known for known in TYPES}.get(type_name.lower())
    ends = [untyped(Plain(end)) for end in typed.split("..", 1)]
    if data_type == "String" or (len(ends) == 2 and not all(type(end) in (int, float) for end in ends)):
        ends = [typed]
    elif data_type in ("Float", "Double") or (not data_type and float in map(type, ends)):
        ends = [float(end) if type(end) is int else end for end in ends]
    try:
        if not equals or not name:
            raise Refusal("write NAME=VALUE, such as Running=true or Count,UInt16=812")
        if type_name and not data_type:
            raise Refusal(f"the types are {', '.join(TYPES)}")
        await server.add(name, ends[-1], data_type)
        await server.set(name, ends[0])
    except Refusal as refusal:
        raise Refusal(f"{text}: {refusal}") from None
    return name, ends


def register(_app: typer.Typer) -> None:
    simulate.command()(opcua)
