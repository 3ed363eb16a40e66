import json
import subprocess
import sys

import pytest

from tagwright.actors import Invalid
from tagwright.actors.plant.loader import load_plant


def load(folder, device=(), tag=()):
    definition = {
        "devices": [{"name": "b", "kind": "mqtt", "host": "127.0.0.1", **dict(device)}],
        "tags": [{"path": "T", "device": "b", "address": "a/b", **dict(tag)}],
    }
    (folder / "plant.json").write_text(json.dumps(definition))
    return load_plant(folder / "plant.json").entries["devices"]["b"].spec


LOGIN = {"host": "broker.invalid", "auth": {"username": "u", "password": {"secret": "P"}}}


@pytest.mark.parametrize(
    ("device", "tag", "problem"),
    [
        ({"host": "mqtt://localhost"}, {}, "host: write only the name"),
        ({"certificate": {"secret": "C"}}, {}, "privateKey: .* give both"),
        ({"tls": False, "caCertificate": {"secret": "C"}}, {}, "tls: certificates need TLS"),
        (LOGIN, {}, "tls: without TLS, others"),
        ({}, {"address": None}, "address: give a topic"),
        ({}, {"address": "hall/+/t"}, "address: .*wildcards"),
        ({}, {"address": "$share/g/t"}, "address: a shared"),
        ({}, {"address": "a\tb"}, "address: .*U.0009"),
        ({}, {"field": "a..b"}, "field: write a field as"),
        ({}, {"field": "a", "writable": True}, "writeAddress: .*whole message"),
        ({}, {"field": "a[0]", "writable": True, "writeAddress": "c"}, "field: one item"),
        ({}, {"writeAddress": "c"}, "writable: .*needs writable"),
        ({}, {"writeAddress": "#", "writable": True}, "writeAddress: .*wildcards"),
        ({}, {"pollMs": 5}, "pollMs: tags of mqtt devices"),
    ],
)
def test_what_cannot_work_is_refused_at_load(tmp_path, device, tag, problem):
    with pytest.raises(Invalid, match=problem):
        load(tmp_path, device, tag)


@pytest.mark.parametrize(
    ("device", "port", "tls"),
    [
        ({"version": 5}, 1883, False),
        ({"tls": True}, 8883, True),
        ({"port": 8883}, 8883, True),
        ({"caCertificate": {"secret": "C"}, "port": 1}, 1, True),
        (LOGIN | {"tls": False}, 1883, False),
    ],
)
def test_port_and_tls_follow_each_other(tmp_path, device, port, tls):
    spec = load(tmp_path, device)
    assert (spec.endpoint[1], spec.uses_tls) == (port, tls)


def test_checking_a_plant_does_not_load_the_library():
    code = "import sys, tagwright.drivers.mqtt, tagwright.actors.steps.mqtt_publish; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tagwright.drivers.mqtt" in modules
    assert not {"aiomqtt", "paho"} & set(modules)
