import json
import re
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import support
from tagwright.actors.plant.document import read_documents
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.yaml_text import as_yaml

TYPED = """
devices:
  - &device
    name: a-b
    kind: opcua
    url: opc.tcp://127.0.0.1:1
    auth: {kind: user, username: a, password: hush}
  - {<<: *device, name: a_b}
workflows:
  - name: W
    triggers: [{kind: manual}]
    steps:
      - &call
        kind: http
        url: http://127.0.0.1:1/
        headers: {Authorization: Bearer hush, Accept: text/csv, X-Token: "{{ 1 }}"}
      - {kind: if, condition: true, then: [*call, *call]}
"""


async def test_each_typed_password_and_token_becomes_a_secret_of_its_own(plant):
    await plant.start(TYPED)
    exported = await plant.api("GET", "/plant")
    names = re.findall(r'"secret": "(\w+)"', json.dumps(exported))
    assert "hush" not in json.dumps(exported) and len(set(names)) == len(names) == 5
    assert exported["workflows"][0]["steps"][0]["headers"] == {
        "Authorization": {"secret": "W_STEPS_HEADERS_AUTHORIZATION"},
        "Accept": "text/csv",
        "X-Token": "{{ 1 }}",
    }
    plant.file.write_text(as_yaml(exported, compact=True))
    load_plant(plant.file)


async def test_a_reload_of_the_export_changes_only_what_had_a_typed_password(plant):
    await plant.start(Path(support.__file__).with_name("every_section.yaml").read_text())
    exported = await plant.api("GET", "/plant")
    plant.file.write_text(as_yaml(exported, compact=True))
    changes = (await plant.appliance.reload())["changes"]
    assert [(each["id"], *each["fields"]) for each in changes] == [
        ("Every section", "smtp", "mesh"),
        ("historian", "auth"),
    ]
    assert await plant.api("GET", "/plant") == exported


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a1 <-:#'\"\\\n\r\t\0\x02\x1b\x85\xa0\u2028\ufeff\u201c\u201d", max_size=5), st.booleans())
@example("\u201ca\u201d", True)
@example("\x1b@", False)
def test_any_text_is_read_back_as_it_was(tmp_path, text, compact):
    (file := tmp_path / "plant.yaml").write_bytes(as_yaml({text: [text]}, compact=compact).encode())
    problems = []
    assert read_documents(file, problems) == [{text: [text]}]
    assert not problems
