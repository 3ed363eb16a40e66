"""A small plant that moves by itself: simulated machines on real sockets, and the service beside them."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from tagwright.api.auth import TOKEN_FILE
from tagwright.api.service import serve
from tagwright.drivers.simulators.modbus import ModbusSimulator

TICK_S = 0.1


async def _run_oven(plc: ModbusSimulator) -> None:
    temperature = 245.0
    while True:
        temperature += (-8 if plc.get("00001", "bool") else 5) * TICK_S
        plc.set("40001", min(temperature, 400), "float32")
        await asyncio.sleep(TICK_S)


async def run_demo(listen: str, on_ready: Callable[[str, str, Path], None]) -> None:
    """`on_ready` gets the API's address, its token and the plant file."""
    with TemporaryDirectory(prefix="tagwright-demo-") as name:
        plant, data = Path(name, "plant.yaml"), Path(name, "data")
        async with ModbusSimulator() as plc:
            template = Template((files("tagwright.api") / "demo.yaml").read_text(encoding="utf-8"))
            plant.write_text(template.substitute(modbus_port=plc.port), encoding="utf-8")
            oven = asyncio.create_task(_run_oven(plc))
            try:
                await serve(
                    plant,
                    data,
                    listen,
                    lambda url: on_ready(url, (data / TOKEN_FILE).read_text().strip(), plant),
                )
            finally:
                oven.cancel()
