"""OpenAPI, the plant's schema, metrics and searching."""

import jsonschema
import pytest
import schemathesis
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tagwright.actors.steps.step import STEP_KINDS
from tagwright.actors.triggers.trigger import TRIGGER_KINDS
from tagwright.api.app import all_routes

PLANT = """
name: Bakery
devices: [{name: plc, kind: standIn}]
tags:
  - {path: Oven.Temp, type: float, initial: 0}
  - {path: Oven.Fan, type: bool}
  - {path: Hall.Temp, type: float, initial: 0}
workflows:
  - id: hot
    name: Too warm
    triggers: [{kind: tagValue, path: Oven.Temp, operator: ">", threshold: 250}]
    steps:
      - {kind: if, condition: "{{ value > 300 }}", then: [{kind: fail, message: Burning}]}
      - {kind: write, path: Oven.Fan, value: true}
"""


@pytest.fixture(autouse=True)
async def started(plant):
    await plant.start(PLANT)


async def test_openapi_is_valid_and_has_every_route_with_its_role(plant):
    document = await plant.api("GET", "/openapi.json")
    schemathesis.openapi.from_dict(document).validate()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    routes = [route for route in all_routes() if not route.is_page]
    assert len(operations) == sum(1 + route.path.count("|") for route in routes)

    send = document["paths"]["/api/v1/messages"]["post"]
    assert send["x-role"] == "operator"
    assert send["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/Sending")
    assert "limit" in [each["name"] for each in document["paths"]["/api/v1/users"]["get"]["parameters"]]
    assert "/api/v1/workflows/{key}/pause" in document["paths"]


async def test_the_schema_takes_a_plant_that_loads_and_finds_mistakes(plant):
    schema = await plant.api("GET", "/schema")
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(yaml.safe_load(PLANT))
    modbus = {"devices": [{"name": "plc", "kind": "modbus", "host": "127.0.0.1"}]}
    validator.validate(modbus | {"tags": [{"path": "T", "device": "plc", "address": 40001, "type": "int16"}]})
    for right, wrong in (("threshold", "treshold"), ("kind: fail", "kind: fial"), ("tags:", "tagz:")):
        assert not validator.is_valid(yaml.safe_load(PLANT.replace(right, wrong)))
    assert {model.__name__ for model in (TRIGGER_KINDS.models | STEP_KINDS.models).values()} <= set(
        schema["$defs"]
    )
    assert "Empty means anyone" in schema["$defs"]["UserLoginSpec"]["properties"]["users"]["description"]


async def scrape(plant):
    text = await (await (await plant.client()).get("/metrics")).text()
    return {
        (sample.name.removeprefix("tagwright_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


async def test_metrics_follow_the_plant(plant):
    before = await scrape(plant)
    await plant.write("Oven.Temp", 260, 310)
    after = await scrape(plant)
    assert (before["tags", "bad"], after["tags", "bad"], after["tags", "good"]) == (1, 0, 3)
    assert (before["runs_failed_total", "workflow"], after["runs_failed_total", "workflow"]) == (0, 1)
    assert after["records_total",] - before["records_total",] == 2
    assert after["messages_handled_total", "trigger"] == 2
    assert (after["device_online", "plc"], after["http_responses_total", "200"]) == (1, 1)
    assert after["process_resident_memory_bytes",] > 0

    await plant.api("POST", "/workflows/hot/pause")
    assert (await scrape(plant))["messages_handled_total", "trigger"] == 2


async def test_more_tags_and_workflows_make_no_more_series(plant):
    async def add(number):
        await plant.api("POST", "/tags", {"path": f"T{number}", "type": "int"})
        trigger = {"kind": "tagChange", "path": f"T{number}"}
        await plant.api("POST", "/workflows", {"name": f"W{number}", "triggers": [trigger]})
        await plant.api("GET", f"/nothing/{number}", status=404)
        await plant.write(f"T{number}", 1)
        return await scrape(plant)

    assert [(await add(number)).keys() for number in range(4)][1] == (await scrape(plant)).keys()


async def test_lists_are_searched_by_words_and_paged(plant):
    first = await plant.api("GET", "/tags?search=TEMP&limit=1")
    second = await plant.api("GET", f"/tags?search=TEMP&limit=1&after={first['nextAfter']}")
    assert [page["tags"][0]["path"] for page in (first, second)] == ["Hall.Temp", "Oven.Temp"]
    assert (second["total"], second["nextAfter"]) == (2, None)
    assert [tag["path"] for tag in (await plant.api("GET", "/tags?search=temp+oven"))["tags"]] == [
        "Oven.Temp"
    ]
    for words, total in (("warm", 1), ("HOT", 1), (".*", 0)):
        assert (await plant.api("GET", f"/workflows?search={words}"))["total"] == total
