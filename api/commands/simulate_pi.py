"""`tagwright simulate pi`."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwright.api.terminal import reporting, simulate
from tagwright.runtime.errors import Refusal

if TYPE_CHECKING:
    from tagwright.drivers.simulators.pi import PiSimulator, Quirks

WAVE_PERIOD_S = 60
HISTORY_S = 3600
DEFAULT_STREAMS = [r"\\AF01\Works\Kiln 2|Shell temperature=280..340", r"\\PI01\Kiln2.Setpoint=310"]
DEATHS = ("expired", "invalid", "updated", "removed")
FAULTS = (*DEATHS, "restart", "lost", "broken", "html", "429", "500", "503")


def pi(
    streams: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH=VALUE]...",
            help=r"Such as '\\PI01\Lot=A7'. '\\PI01\Flow=20..80' swings between the two, with a value each "
            "second and an hour of history. Without any, a kiln.",
        ),
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:8471",
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Have these faults in turn: {', '.join(FAULTS)}."),
    ] = None,
    every: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="The time between faults.")] = 10,
    quirk: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Behave as some servers may, such as replays_markers=false."),
    ] = None,
) -> None:
    """Run a PI Web API without TLS, which accepts any sign-in and any write."""
    import asyncio
    from contextlib import suppress
    from itertools import count, cycle

    from tagwright.api.service import bind, stop_signal
    from tagwright.drivers.simulators.pi import PiSimulator

    async def serve() -> None:
        for name in set(fault or ()).difference(FAULTS):
            raise Refusal(f'there is no fault "{name}"; the faults are {", ".join(FAULTS)}')
        with bind(listen) as trial:
            host, port = trial.getsockname()[:2]
        server, faults = PiSimulator(port, host, quirks=_quirks(quirk or [])), cycle(fault or ())
        waves = [wave for text in streams or DEFAULT_STREAMS if (wave := _add(server, text))]
        stop = stop_signal()
        async with server:
            typer.echo(f"A simulated PI Web API is listening on {server.url}. Ctrl-C stops it. It has:")
            typer.echo("\n".join(f"  {stream.path}" for stream in server.streams.values()))
            for second in count(1):
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), 1)
                    return
                for wave in waves:
                    wave(server.now())
                if fault and second % every == 0:
                    await _inflict(server, next(faults))

    with reporting():
        asyncio.run(serve())


def _quirks(texts: list[str]) -> "Quirks":
    from pydantic import TypeAdapter, ValidationError

    from tagwright.drivers.simulators.pi import Quirks
    from tagwright.runtime.model import Plain, untyped

    given = {name: untyped(Plain(value)) for name, _, value in (text.partition("=") for text in texts)}
    for name in given.keys() - vars(Quirks()).keys():
        raise Refusal(f'there is no quirk "{name}"; the quirks are {", ".join(vars(Quirks()))}')
    try:
        return TypeAdapter(Quirks).validate_python(given)
    except ValidationError as error:
        raise Refusal(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def _add(server: "PiSimulator", text: str) -> Callable[[float], None] | None:
    """For a range, gives the function that emits its value for a moment."""
    from tagwright.drivers.pi.spec import concrete_path
    from tagwright.drivers.pi.values import ticks_at
    from tagwright.runtime.model import Plain, untyped

    typed_path, equals, typed = text.rpartition("=")
    if not equals:
        raise Refusal(rf"{text}: write PATH=VALUE, such as '\\PI01\Flow=20..80'")
    server.add(path := concrete_path(typed_path))
    ends = [untyped(Plain(end)) for end in typed.split("..", 1)]
    if len(ends) == 1 or not all(type(end) in (int, float) for end in ends):
        server.emit(path, untyped(Plain(typed)))
        return None

    def wave(moment: float) -> None:
        fraction = (1 + math.sin(moment * math.tau / WAVE_PERIOD_S)) / 2
        server.emit(path, round(ends[0] + (ends[1] - ends[0]) * fraction, 3), ticks_at(moment))

    now = server.now()
    for ago_s in range(HISTORY_S, -1, -1):
        wave(now - ago_s)
    return wave


async def _inflict(server: "PiSimulator", name: Any) -> None:
    typer.echo(f"Fault: {name}")
    if name == "restart":
        await server.stop()
        await server.start()
    elif name in DEATHS:
        server.end_subscriptions(name)
    else:
        server.fail(int(name) if name.isdecimal() else name)


def register(_app: typer.Typer) -> None:
    simulate.command()(pi)
