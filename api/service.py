"""The service: an appliance and its API, from start to SIGTERM."""

import asyncio
import gc
import logging
import os
import shlex
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from tagwright.actors import Appliance
from tagwright.actors.causes import root
from tagwright.api.access.users import Users
from tagwright.api.app import make_app
from tagwright.api.data_folder import Address, announced
from tagwright.api.restart import Restart
from tagwright.api.systemd import notify, start_watchdog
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


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM and by Ctrl-C."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def serve(
    plant: Path | None,
    data: Path,
    listen: str,
    on_ready: Callable[[str], None],
    *,
    tls: Tls | None = None,
    prepare: Callable[[Appliance], Awaitable[object]] | None = None,
) -> None:
    """`prepare` runs before the API first answers, to make a user, say. `on_ready` gets the API's address."""
    stop, hangup, is_first = stop_signal(), asyncio.Event(), True
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    # The port and the certificate first: a service that cannot be reached must not begin to drive machines.
    with bind(listen) as listener:
        host, port = listener.getsockname()[:2]
        secured = (tls or Tls()).secure(host, data)
        address = Address.of(host, port, secured.certificate if secured else None)
        while not stop.is_set():
            async with AsyncExitStack() as last, Appliance(plant, data) as appliance:
                runner = web.AppRunner(make_app(appliance), access_log=None, shutdown_timeout=1)
                await runner.setup()
                # After the plant has stopped, so that those who wait for a run learn how it ended.
                last.push_async_callback(runner.cleanup)
                if is_first and prepare is not None:
                    await prepare(appliance)
                # A copy of the socket, so that clients wait through a restart instead of being refused.
                site = web.SockSite(runner, listener.dup(), ssl_context=secured.context if secured else None)
                await site.start()
                with announced(data, address):
                    if is_first:
                        on_ready(address.public_url)
                        _say_how_to_begin(appliance, data)
                    await _until_stop_or_restart(appliance, stop, hangup)
                await site.stop()
            is_first = False
            del appliance, runner, site
            gc.collect()  # or the old plant would be frozen together with the new one


async def _until_stop_or_restart(appliance: Appliance, stop: asyncio.Event, hangup: asyncio.Event) -> None:
    restart = asyncio.Event()
    appliance.plant.service(Restart).begin = restart.set
    start_watchdog(appliance.plant.supervisor)
    notify("READY=1")
    tasks = [
        asyncio.create_task(work) for work in (stop.wait(), restart.wait(), _reload_on(hangup, appliance))
    ]
    await asyncio.wait(tasks[:2], return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    log.info("Stopping" if stop.is_set() else "Restarting")
    if stop.is_set():
        notify("STOPPING=1")


async def _reload_on(hangup: asyncio.Event, appliance: Appliance) -> None:
    while await hangup.wait():
        hangup.clear()
        try:
            await appliance.reload(cause=root("signal/SIGHUP"))
        except Refusal as refusal:
            log.error("The reload changed nothing:\n%s", refusal)
        except Exception:
            log.exception("Internal error in a reload")


def _say_how_to_begin(appliance: Appliance, data: Path) -> None:
    if not appliance.plant.service(Users).by_email():
        command = (
            f"tagwright user add you@example.com --role admin --data {shlex.quote(str(data.absolute()))}"
        )
        log.warning(
            "Nobody can sign in yet. To make the first user, run this in another terminal: %s", command
        )
