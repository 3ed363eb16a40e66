"""The service: an appliance and its API, from start to SIGTERM."""

import asyncio
import logging
import os
import shlex
import signal
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from tagwright.actors import Appliance
from tagwright.api.access.users import Users
from tagwright.api.app import make_app
from tagwright.api.data_folder import Address, announced
from tagwright.api.tls import Tls
from tagwright.runtime.errors import Refusal

log = logging.getLogger(__name__)


def bind(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise Refusal(f'--listen takes HOST:PORT, such as 127.0.0.1:8470, not "{listen}"')
    host = host.strip("[]") or "127.0.0.1"
    try:
        return socket.create_server(
            (host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # TypeError is for a name that no host could have
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such host"
        raise Refusal(f"cannot listen on {listen}: {reason}") from None


async def serve(
    plant: Path | None,
    data: Path,
    listen: str,
    on_ready: Callable[[str], None],
    *,
    tls: Tls | None = None,
    prepare: Callable[[Appliance], Awaitable[object]] | None = None,
) -> None:
    """`prepare` runs before the API answers, to make a user, say. `on_ready` gets the API's address."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The port and the certificate first: a service that cannot be reached must not begin to drive machines.
    with bind(listen) as listener:
        host, port = listener.getsockname()[:2]
        secured = (tls or Tls()).secure(host, data)
        runner = None
        try:
            async with Appliance(plant, data) as appliance:
                runner = web.AppRunner(make_app(appliance), access_log=None, shutdown_timeout=1)
                await runner.setup()
                if prepare is not None:
                    await prepare(appliance)
                site = web.SockSite(runner, listener, ssl_context=secured.context if secured else None)
                await site.start()
                with announced(
                    data, Address.of(host, port, secured.certificate if secured else None)
                ) as address:
                    on_ready(address.public_url)
                    _say_how_to_begin(appliance, data)
                    await stop.wait()
                log.info("Stopping")
                await site.stop()
        finally:
            # Last, so that those who wait for a run learn how the stop ended it.
            if runner is not None:
                await runner.cleanup()


def _say_how_to_begin(appliance: Appliance, data: Path) -> None:
    if not appliance.plant.service(Users).by_email():
        command = (
            f"tagwright user add you@example.com --role admin --data {shlex.quote(str(data.absolute()))}"
        )
        log.warning(
            "Nobody can sign in yet. To make the first user, run this in another terminal: %s", command
        )
