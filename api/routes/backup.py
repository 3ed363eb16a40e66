"""Downloading a backup."""

import asyncio
import logging
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.api.web import Call, Routes
from tagwright.runtime.errors import Conflict, Unavailable

log = logging.getLogger(__name__)

CHUNK_BYTES = 256 << 10
STALLED_AFTER_S = 60.0
MEDIA_TYPE = "application/gzip"

routes = Routes()


def one_at_a_time(_plant: Plant) -> asyncio.Lock:
    return asyncio.Lock()


@routes.add("GET", "/appliance/backup", "admin", media_type=MEDIA_TYPE)
async def download(call: Call) -> web.StreamResponse:
    """Download a backup of the data folder, with its keys and secrets"""
    plant = call.plant
    plant.check_running()
    if (lock := plant.service(one_at_a_time)).locked():
        raise Conflict("another backup is being downloaded")
    async with lock:
        plant.audit.note(call.cause, "appliance.backup", plant.name, address=call.address)
        await plant.store.try_commit()  # With a failing disk, a backup is wanted more than ever.
        response = web.StreamResponse(headers=_headers(plant))
        try:
            await _send(call, response)
        except (Unavailable, OSError) as error:
            cause = str(error) if isinstance(error, Unavailable) else "the download was broken off"
            plant.audit.note(call.cause, "appliance.backup", plant.name, error=cause)
            if not response.prepared:
                raise
            # Without its proper end, so that no client takes the part for the whole.
            if (transport := call.request.transport) is not None:
                transport.abort()
    return response


def _headers(plant: Plant) -> dict[str, str]:
    name = id_from(plant.name.encode("ascii", "ignore").decode()) or "tagwright"
    file = f"{name}-{datetime.fromtimestamp(plant.clock.now(), UTC):%Y%m%dT%H%M%SZ}.tar.gz"
    return {"Content-Type": MEDIA_TYPE, "Content-Disposition": f'attachment; filename="{file}"'}


async def _send(call: Call, response: web.StreamResponse) -> None:
    # A process of its own: compressing must not take time from control, and closing a file that the
    # service has open would drop the service's locks on it.
    command = ("-P", "-m", "tagwright.api", "backup", "-", "--data", call.plant.data_folder.absolute())
    child = await asyncio.create_subprocess_exec(
        sys.executable, *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    assert child.stdout is not None and child.stderr is not None
    complaints = asyncio.ensure_future(child.stderr.read())
    try:
        while chunk := await child.stdout.read(CHUNK_BYTES):
            async with asyncio.timeout(STALLED_AFTER_S):
                await response.prepare(call.request)
                await response.write(chunk)
        if await child.wait():
            last_line = (await complaints).decode(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"no backup could be made: {last_line or 'its process was killed'}")
        for line in (await complaints).decode(errors="replace").splitlines():
            log.warning("Backup: %s", line)
    finally:
        await _end(child)


async def _end(child: Process) -> None:
    assert child.stdout is not None
    with suppress(ProcessLookupError):
        child.terminate()
    while await child.stdout.read(CHUNK_BYTES):  # It cannot end while its pipe is full.
        pass
    await child.wait()
