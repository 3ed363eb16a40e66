from support import eventually
from support.modbus import FaultyPlc


async def test_polls_do_not_pile_up_behind_a_silent_device_and_others_go_on(plant):
    async with FaultyPlc() as silent, FaultyPlc() as healthy:
        place = "kind: modbus, host: 127.0.0.1, pollMs: 10"
        await plant.start(
            f"""
            devices:
              - {{name: silent, {place}, port: {silent.port}, timeoutMs: 500}}
              - {{name: healthy, {place}, port: {healthy.port}}}
            tags:
              - {{path: A, device: silent, address: 40001, type: uint16}}
              - {{path: B, device: healthy, address: 40001, type: uint16}}
            workflows:
              - {{name: w, triggers: [{{kind: machineOffline, device: silent}}]}}
            """,
            real_time=True,
        )
        await eventually(lambda: plant.appliance.read("A").quality == "good")
        silent.fault = lambda request: b""
        silent.requests.clear()
        healthy.requests.clear()
        await eventually(lambda: plant.runs("w"))
        assert len(silent.requests) <= 4 < len(healthy.requests)
        assert not (await plant.api("GET", "/devices/silent"))["online"]
