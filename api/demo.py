"""A small bakery that moves by itself: simulated machines on real sockets, and the service beside them."""

import asyncio
import math
import random
import secrets
from collections.abc import Callable
from importlib.resources import files
from itertools import count, cycle
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tagwright.actors import Appliance
from tagwright.api.access.users import Users
from tagwright.api.data_folder import TOKEN_FILE
from tagwright.api.service import serve
from tagwright.drivers.simulators.modbus import ModbusSimulator
from tagwright.drivers.simulators.opcua import OpcUaSimulator
from tagwright.drivers.simulators.pi import PiSimulator

EMAIL = "demo@example.com"
TICK_S = 0.2
TEMPERATURE, BELT_SPEED, FAN, DOUGH_TEMPERATURE, TORQUE = "40001", "40003", "00001", "40011", "40012"
SILO = r"\\AF01\Bakery\Silo 1|Flour level"
PACKER = {
    "Count": 22,
    "FilmLeft": 640.0,
    "Jammed": False,
    "Lot": "L-2041",
    "Reject": False,
    "SealTemperature": 142.0,
    "Weight": 803.0,
}


class Welcome(NamedTuple):
    url: str
    email: str
    password: str
    token: str
    plant: Path


async def _run_oven(plc: ModbusSimulator) -> None:
    temperature = 246.0
    plc.set(BELT_SPEED, 60)
    for tick in count():
        rate = -2.5 if plc.get(FAN, "bool") else (275 - temperature) / 30
        temperature = max(20, temperature + rate * TICK_S + random.gauss(0, 0.05))
        plc.set(TEMPERATURE, round(temperature, 1), "float32")
        plc.set(DOUGH_TEMPERATURE, round(255 + 12 * math.sin(tick / 70)), "int16")
        plc.set(TORQUE, round(410 + 45 * math.sin(tick / 11) + random.gauss(0, 4)))
        await asyncio.sleep(TICK_S)


async def _run_packer(packer: OpcUaSimulator, plc: ModbusSimulator) -> None:
    """Now and then it jams, and every second jam lasts long enough to fail the workflow that watches."""
    for jam_s in cycle((7, 3)):
        for _ in range(random.randint(35, 70)):
            while not (decimetres_a_minute := plc.get(BELT_SPEED)):
                await asyncio.sleep(TICK_S)
            await asyncio.sleep(min(60 / decimetres_a_minute, 10))
            await packer.set("Reject", False)
            await packer.set("Weight", round(random.gauss(802, 11), 1))
            await packer.set("Count", packer.get("Count") + 1)
        await packer.set("Jammed", True)
        await asyncio.sleep(jam_s)
        await packer.set("Jammed", False)


async def _run_silo(historian: PiSimulator) -> None:
    for kilograms in cycle(range(9000, 6000, -15)):
        historian.emit(SILO, kilograms / 1000)
        await asyncio.sleep(3)


async def run_demo(listen: str, on_ready: Callable[[Welcome], None]) -> None:
    password = secrets.token_urlsafe(9)

    async def prepare(appliance: Appliance) -> None:
        await appliance.plant.service(Users).create(EMAIL, password, "admin")

    def announce(url: str) -> None:
        on_ready(Welcome(url, EMAIL, password, (data / TOKEN_FILE).read_text().strip(), plant))

    with TemporaryDirectory(prefix="tagwright-demo-") as name:
        plant, data = Path(name, "plant.yaml"), Path(name, "data")
        async with ModbusSimulator() as plc, OpcUaSimulator() as packer, PiSimulator() as historian:
            for variable, value in PACKER.items():
                await packer.add(variable, value, writable=variable in ("Count", "Lot", "Reject"))
            historian.add(SILO, units="t")
            template = Template((files("tagwright.api") / "demo.yaml").read_text(encoding="utf-8"))
            places = {"modbus_port": plc.port, "opcua_url": packer.url, "pi_url": historian.url}
            # Safe, because scripts have a $ of their own.
            plant.write_text(template.safe_substitute(places, silo_path=SILO), encoding="utf-8")
            machines = asyncio.gather(_run_oven(plc), _run_packer(packer, plc), _run_silo(historian))
            try:
                await serve(plant, data, listen, announce, prepare=prepare)
            finally:
                machines.cancel()
                await asyncio.gather(machines, return_exceptions=True)
