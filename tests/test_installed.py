"""The product as users get it: installed elsewhere, from a wheel and from a git URL."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import eventually, program
from support.service import Service
from tagwright.drivers.simulators.modbus import ModbusSimulator

CHECKOUT = Path(__file__).parent.parent
PLANT = """
devices: [{name: plc, kind: modbus, host: 127.0.0.1, port: %d, pollMs: 20}]
tags:
  - {path: Level, device: plc, address: 40001, type: uint16, scale: 0.1}
  - {path: Pump, device: plc, address: 40002, type: uint16, scale: 0.5, writable: true}
workflows:
  - name: Pump out
    triggers: [{kind: tagEdge, path: Level, operator: ">", threshold: 10}]
    steps:
      - {kind: script, script: "return value * 2", as: speed}
      - {kind: write, path: Pump, value: "{{ speed }}"}
"""


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(source, folder):
    """Into a new environment that borrows this one's libraries, but not its view of the checkout."""
    copy, python = folder / "source", folder / "env" / "bin" / "python"
    shutil.copytree(
        CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "node_modules")
    )
    venv.create(folder / "env", symlinks=True)
    [libraries] = (folder / "env").glob("lib/python*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=copy)
        [package] = copy.glob("dist/*.whl")
    else:
        git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@localhost"]
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
            run(*git, *arguments, cwd=copy)
        package = f"git+{copy.as_uri()}"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, package, cwd=folder)
    shutil.rmtree(copy)
    found = run(python, "-c", "import tagwright.actors as it; print(it.__file__)", cwd=folder)
    assert found.startswith(str(libraries))
    assert {each.name for each in libraries.iterdir()}.isdisjoint({"runtime", "drivers", "actors", "api"})
    for part in ("runtime", "drivers", "actors", "api"):
        assert files_in(libraries / "tagwright" / part) == files_in(CHECKOUT / part)
    return python.with_name("tagwright")


def files_in(folder):
    return {file.relative_to(folder) for file in folder.rglob("[!.]*.*") if file.suffix != ".pyc"}


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_a_register_makes_a_workflow_write_another_and_the_run_outlives_kill_9(source, tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    command = install(source, tmp_path)
    async with ModbusSimulator() as plc:
        (tmp_path / "plant.yaml").write_text(PLANT % plc.port)
        async with Service(tmp_path / "plant.yaml", tmp_path / "data", str(command)) as service:

            async def finished():
                return (await service.api("GET", "/runs?workflow=pump-out&outcome=succeeded"))["runs"]

            plc.set("40001", 125)
            [listed] = await eventually(finished)
            assert plc.get("40002") == 50
            record = await service.api("GET", f"/runs/{listed['id']}")
            assert record["detail"]["writes"] == [
                {"path": "Pump", "value": 25, "applied": True, "error": None}
            ]

            # A confirmed change is on disk, and so is all that came before it, however slow the machine is.
            await service.api("POST", "/tags", {"path": "Mark"})
            await service.kill()
            await service.start()
            assert await service.api("GET", f"/runs/{listed['id']}") == record
            await service.stop()
