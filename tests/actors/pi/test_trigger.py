"""The trigger's definition, its trials, and firing it by hand."""

import pytest

from support.pi import KILN, workflow

SAMPLE = {"timestamp": "2027-01-04T08:00:00Z", "value": 42.5, "good": True}
SHOW = [{"kind": "log", "message": "{{ $trigger.result.value }} {{ $trigger._metadata.quality }}"}]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": ""}, "Node name is required"),
        ({"label": "   "}, "Node name is required"),
        ({"connection": None}, "PI Web API connection is required"),
        ({"connection": ""}, "PI Web API connection is required"),
        ({"connection": "nowhere"}, "PI Web API connection is required"),
        ({"connection": "plc"}, "PI Web API connection is required"),
        ({"stream": None}, "Subscribe function is required"),
        ({"stream": "pressure"}, "Subscribe function is required"),
        ({"enabled": "true"}, "Enabled must be a boolean value"),
        ({"enabled": 1}, "Enabled must be a boolean value"),
        ({"whenBusy": "skip"}, "must be 'queue'"),
        ({"samplePayload": {"timestamp": "noon"}}, "write a time such as"),
    ],
)
async def test_refusals(site, fields, message):
    await site.start(devices=[{"name": "plc", "kind": "standIn"}])
    definition = workflow()
    trigger = definition["triggers"][0] | fields
    definition["triggers"] = [{key: value for key, value in trigger.items() if value is not None}]
    [problem] = (await site.plant.api("POST", "/workflows", definition, status=400))["problems"]
    assert message in problem["message"]


async def test_a_draft_is_saved_but_neither_resumed_nor_run(site):
    await site.start(writable=False)
    draft = {"name": "draft", "enabled": False, "triggers": [{"kind": "piWebApi"}], "steps": SHOW}
    await site.plant.api("POST", "/workflows", draft)
    refused = await site.plant.api("POST", "/workflows/draft/resume", status=400)
    assert "PI Web API connection is required" in refused["error"]
    run = await site.plant.api("POST", "/workflows/draft/run", {})
    assert run["error"] == "PI Web API connection is required"
    assert (await site.plant.api("POST", "/workflows/test", {"workflow": "draft"}))["detail"]["logs"] == [
        "0 good"
    ]


@pytest.mark.parametrize("quality", ["good", "uncertain", "bad"])
async def test_a_trial_emits_the_sample_and_needs_no_server(site, quality):
    await site.server.stop()
    await site.start(writable=False)
    steps = [*SHOW, {"kind": "log", "message": "{{ $trigger.result.timestamp }} {{ $trigger.result.good }}"}]
    definition = workflow(steps=steps, samplePayload=SAMPLE, sampleQuality=quality)
    trial = await site.plant.api("POST", "/workflows/test", {"workflow": definition})
    assert trial["detail"]["logs"] == [f"42.5 {quality}", "2027-01-04T08:00:00Z true"]


@pytest.mark.parametrize("route", ["run", "triggers/0/fire"])
async def test_by_hand_it_gives_the_current_value_and_never_the_sample(site, route):
    site.emit(7, Questionable=True)
    await site.start(workflow(steps=SHOW, samplePayload=SAMPLE, sampleQuality="bad"))
    site.emit(8, archived=False)
    await site.ended(1)
    record = await site.plant.api("POST", f"/workflows/follow/{route}", {"parameters": {"lot": 1}})
    given = record["detail"]["input"]
    assert (given["result"]["value"], given["lot"], record["requestedBy"]) == (7, 1, "admin")
    assert await site.plant.logs("follow") == ["8 good", "7 uncertain"]

    site.server.remove(KILN)
    assert KILN in (await site.plant.api("POST", f"/workflows/follow/{route}", {}))["error"]
    await site.server.stop()
    await site.offline_reason()
    assert "offline" in (await site.plant.api("POST", f"/workflows/follow/{route}", {}))["error"]
