"""Commands are quick, and the service small, because of what they do not import."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

from support.service import COMMAND, Service

PLANT = """
tags: [{path: A, type: int, initial: 0}, {path: B, type: int}]
workflows:
  - {name: w, triggers: [{kind: tagChange, path: A}], steps: [{kind: write, path: B, value: "{{ value }}"}]}
"""
OF_THE_SERVICE = {"asyncio", "aiohttp", "httpx", "jinja2", "lmdb", "rich", "textual", "tagwright.actors"}
USED_BY_FEW = {"httpx", "sqlite3", "argon2", "cryptography", "croniter", "prometheus_client", "textual"}


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    modules = set(re.findall(r"\| +([\w.]+)$", listing, re.MULTILINE))
    assert "typer" in modules
    return modules


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {*OF_THE_SERVICE, "pydantic", "ssl", "yaml"}


def test_version_prints_the_release():
    assert subprocess.check_output([COMMAND, "--version"], text=True) == f"Tagwright {version('tagwright')}\n"


async def test_a_client_command_imports_nothing_of_the_service(tmp_path):
    (file := tmp_path / "plant.yaml").write_text(PLANT)
    async with Service(file, tmp_path / "data") as service:
        assert not imported_by("tag", "read", "A", "--data", service.data) & OF_THE_SERVICE


def test_a_small_plant_is_served_without_the_libraries_that_it_does_not_use(tmp_path):
    (file := tmp_path / "plant.yaml").write_text(PLANT)
    code = """
import asyncio, signal, sys, pathlib
from tagwright.api.service import serve
plant, data = map(pathlib.Path, sys.argv[1:])
asyncio.run(serve(plant, data, "127.0.0.1:0", lambda _: signal.raise_signal(signal.SIGTERM)))
print(*sys.modules)
"""
    assert not set(python(code, file, tmp_path / "data").split()) & USED_BY_FEW


def test_sparing_aiohttp_its_certificates_leaves_them_to_the_plant():
    code = """
import os
from tagwright.api.commands.run import _import_aiohttp_to_serve
before = dict(os.environ)
_import_aiohttp_to_serve()
print(os.environ == before)
"""
    assert python(code, SSL_CERT_FILE="plant-ca.pem") == "True\n"
