"""Why a PI trigger is silent."""

from support.pi import workflow


async def until_said(site, code):
    while True:
        [trigger] = (await site.plant.appliance.why("follow"))["triggers"]
        for finding in trigger["findings"]:
            if finding["code"] == code:
                return trigger["armed"], finding["text"]
        await site.plant.advance(0.5)


async def test_a_stream_without_events_with_one_and_without_its_connection(site):
    await site.start(workflow())
    assert (await until_said(site, "noEvent"))[0]
    site.emit(1)
    assert "1 event" in (await until_said(site, "fired"))[1]
    await site.plant.api("POST", "/actors/device/historian/suspend")
    assert not (await until_said(site, "notSubscribed"))[0]
    assert "suspended" in (await until_said(site, "deviceOffline"))[1]


async def test_a_path_that_pi_does_not_know(site):
    await site.start(workflow())
    site.streams["kiln"] = r"\\PI01\Nowhere"
    await site.plant.restart(site.text(workflow()))
    while "Nowhere" not in (await until_said(site, "notSubscribed"))[1]:
        await site.plant.advance(0.5)
