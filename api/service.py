"""The service: an appliance and its API, from start to SIGTERM."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from tagwright.actors import Appliance
from tagwright.api.app import make_app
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


async def serve(plant: Path | None, data: Path, listen: str, on_ready: Callable[[str], None]) -> None:
    """`on_ready` gets the API's address."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The port first: a service that cannot be reached must not begin to drive machines.
    with bind(listen) as listener:
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            log.warning("The API is plain HTTP, so its token crosses the network unencrypted")
        runner = None
        try:
            async with Appliance(plant, data) as appliance:
                runner = web.AppRunner(make_app(appliance), access_log=None, shutdown_timeout=1)
                await runner.setup()
                site = web.SockSite(runner, listener)
                await site.start()
                on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
                await stop.wait()
                log.info("Stopping")
                await site.stop()
        finally:
            # Last, so that those who wait for a run learn how the stop ended it.
            if runner is not None:
                await runner.cleanup()
