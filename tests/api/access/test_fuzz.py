"""schemathesis against the real API. A fence keeps what it makes up from reaching outside the plant."""

import asyncio
import os
import re
import socket
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tagwright.actors.plant.definitions import Definitions
from tagwright.runtime.errors import Refusal

PLANT = """
devices: [{name: x, kind: standIn}]
tags: [{path: x, type: json, initial: 0}]
workflows: [{name: x, triggers: [{kind: messageReceived, name: x}], steps: [{kind: log, message: hello}]}]
jobs: [{name: x, schedule: "@yearly", action: {kind: write, path: x, value: 1}}]
"""
# Lists of what is known to be harmless, so that a new route or kind is left out until someone adds it.
CHANGES = re.compile(
    r"/api/v1/(log(in|out)|me|users|tokens|devices|tags|workflows|handlers|messages|runs|cron|alarms)\b"
)
HARMLESS_SECTIONS = {"tags", "workflows", "handlers", "jobs", "alarms"}
HARMLESS_KINDS = {
    *("manual", "calledByWorkflow", "tagValue", "tagChange", "tagEdge", "userLogin", "userLogout"),
    *("write", "set", "log", "stop", "fail", "if", "switch", "forEach", "parallel", "reply", "aggregate"),
}
ENDLESS_OR_REPEATED = re.compile(r".*/(events|backup)$|/api/v1/modules/")
EXAMPLES = int(os.environ.get("TAGWRIGHT_FUZZ_EXAMPLES", 8))


def kinds_in(data):
    if isinstance(data, dict):
        return {str(data.get("kind", "set"))} | kinds_in(list(data.values()))
    return set().union(*map(kinds_in, data)) if isinstance(data, list | tuple) else set()


@pytest.fixture
def fence(monkeypatch):
    """Definitions are checked for real, and then refused unless they are harmless."""
    check = Definitions.check

    def fenced(self, name, *args):
        entry = check(self, name, *args)
        if name not in HARMLESS_SECTIONS or kinds_in(entry.spec.model_dump()) - HARMLESS_KINDS:
            raise Refusal("kept out by the test")
        return entry

    monkeypatch.setattr(Definitions, "check", fenced)


def forbid_all_but(address, monkeypatch):
    """The second fence. It gives the list of what it had to stop."""
    stopped, connect, look_up = [], socket.socket.connect, socket.getaddrinfo

    def allow(target):
        if tuple(target[:2]) != address:
            stopped.append(target)
            raise OSError("stopped by the test")

    monkeypatch.setattr(socket.socket, "connect", lambda self, target: allow(target) or connect(self, target))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **more: allow(args) or look_up(*args, **more))
    return stopped


async def test_no_generated_request_gets_a_server_error(plant, fence, monkeypatch):
    client = await (await plant.start(PLANT, real_time=True)).client()
    await plant.api("POST", "/workflows/x/run")
    token = (await plant.api("POST", "/tokens", {"name": "The fuzzer's own", "role": "admin"}))["token"]
    schema = schemathesis.openapi.from_dict(await plant.api("GET", "/openapi.json"))
    stopped, statuses = forbid_all_but((client.host, client.port), monkeypatch), Counter()
    monkeypatch.setenv("no_proxy", "*")

    def fuzz(operation, mode):
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(mode), st.booleans())
        def send(case, is_made_up):
            if "key" in case.path_parameters and not is_made_up:
                case.path_parameters["key"] = "x"
            response = case.call(str(client.make_url("")), headers={"Authorization": f"Bearer {token}"})
            statuses[response.status_code] += 1
            case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

        send()

    for operation in (result.ok() for result in schema.get_all_operations()):
        is_harmless = operation.method.upper() == "GET" or CHANGES.match(operation.path)
        if is_harmless and not ENDLESS_OR_REPEATED.match(operation.path):
            await asyncio.to_thread(fuzz, operation, schemathesis.GenerationMode.POSITIVE)
            # Spoiling a schema as recursive as that of steps takes schemathesis many seconds.
            has_steps = (
                re.fullmatch(r"/api/v1/(workflows|alarms)(/\{key\})?", operation.path) and operation.body
            )
            if (operation.body or operation.query) and not has_steps:
                await asyncio.to_thread(fuzz, operation, schemathesis.GenerationMode.NEGATIVE)

    assert not stopped
    assert not plant.appliance.plant.stopping
    assert list(plant.appliance.plant.devices) == ["x"]
    assert statuses.keys() >= {200, 201, 400, 404, 409}, statuses
