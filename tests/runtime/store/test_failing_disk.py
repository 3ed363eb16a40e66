import resource

import aiohttp

from support import eventually
from support.service import Service
from tagwright.drivers.simulators.modbus import ModbusSimulator

PLANT = """
devices: [{name: plc, kind: modbus, host: 127.0.0.1, port: %d, pollMs: 10}]
tags:
  - {path: In, device: plc, address: 40001, type: uint16}
  - {path: Out, device: plc, address: 40002, type: uint16, writable: true}
  - {path: Note, type: string, initial: ""}
workflows:
  - name: Follow
    triggers: [{kind: tagValue, path: In, operator: ">", threshold: 0, whenBusy: queue}]
    steps: [{kind: write, path: Out, value: "{{ value }}"}]
"""


async def test_control_goes_on_while_the_disk_is_full_and_the_store_recovers_unaided(tmp_path):
    async with ModbusSimulator() as plc, aiohttp.ClientSession() as session:
        (tmp_path / "plant.yaml").write_text(PLANT % plc.port)
        async with Service(tmp_path / "plant.yaml", tmp_path / "data") as service:

            async def is_(status):
                return (await (await session.get(f"{service.url}/healthz")).json())["status"] == status

            async def follows(value):
                plc.set("40001", value)
                await eventually(lambda: plc.get("40002") == value)

            async def has_recorded(number):
                return len((await service.api("GET", "/runs?outcome=succeeded"))["runs"]) == number

            await follows(1)
            # No page but LMDB's two headers lies below this limit, so every commit fails.
            limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(
                service.process.pid, resource.RLIMIT_FSIZE, (2 * resource.getpagesize(), limits[1])
            )
            await follows(2)
            await eventually(lambda: is_("degraded"))
            await follows(3)
            await service.api("PUT", "/tags/Note/value", {"value": "refused"}, status=503)
            await service.api("POST", "/tags", {"path": "New"}, status=503)
            await eventually(lambda: has_recorded(3))

            resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
            await eventually(lambda: is_("ok"))
            assert (await service.api("GET", "/tags/Note"))["value"] == ""
            await service.api("PUT", "/tags/Note/value", {"value": "kept"})
            plc.set("40001", 0)
            await service.kill()
            await service.start()
            assert await has_recorded(3)
            assert (await service.api("GET", "/tags/Note"))["value"] == "kept"
            await service.api("GET", "/tags/New", status=404)
