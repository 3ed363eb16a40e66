"""`tagwright simulate http`."""

from typing import Annotated

import typer

from tagwright.api.terminal import reporting, simulate


def http(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:8080",
    status: Annotated[int, typer.Option(min=200, max=599, help="The status of every answer.")] = 200,
    body: Annotated[str, typer.Option("--json", metavar="TEXT", help="The body of every answer.")] = "{}",
) -> None:
    """Run a web server that takes any request and prints it, to stand in for an MES or a webhook."""
    import asyncio
    import json

    from aiohttp import web

    from tagwright.api.service import bind, stop_signal

    async def answer(request: web.BaseRequest) -> web.Response:
        line = f"{request.method} {request.raw_path} {(await request.read()).decode(errors='replace')}"
        # Escaped, so that a request cannot control the terminal.
        typer.echo("".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in line))
        return web.json_response(text=body, status=status)

    async def serve() -> None:
        listening, stop = bind(listen), stop_signal()
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        await (site := web.SockSite(runner, listening)).start()
        typer.echo(f"A simulated web server is listening on {site.name}. Ctrl-C stops it.")
        await stop.wait()
        await runner.cleanup()

    with reporting():
        asyncio.run(serve())


def register(_app: typer.Typer) -> None:
    simulate.command()(http)
