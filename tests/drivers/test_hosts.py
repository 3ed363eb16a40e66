import pytest

from tagwright.actors import Invalid
from tagwright.actors.plant.loader import load_plant


@pytest.mark.parametrize("host", ["127.0.0.010", "127.0.4"])
@pytest.mark.parametrize(
    "text",
    [
        "devices: [{name: a, kind: modbus, host: HOST}]",
        "devices: [{name: a, kind: mqtt, host: HOST}]",
        "devices: [{name: a, kind: opcua, url: 'opc.tcp://HOST', security: none}]",
        "mesh: {url: 'nats://HOST'}",
        "smtp: {host: HOST, from: a@example.com}",
    ],
)
def test_an_address_that_the_system_would_read_as_another_is_refused(tmp_path, text, host):
    (file := tmp_path / "plant.yaml").write_text(text.replace("HOST", "127.0.0.10"))
    load_plant(file)
    file.write_text(text.replace("HOST", host))
    with pytest.raises(Invalid, match="could reach another machine"):
        load_plant(file)
