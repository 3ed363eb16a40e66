import pytest

from support.workflows import ON_IN, log, run, save, start, workflow
from tagwright.actors import window
from tagwright.actors.window import Window, WindowShape
from tagwright.runtime.errors import Refusal

SHOW = log("{{ w.count }}:{{ w.sum | int }}")


def aggregate(size):
    return f"{{kind: aggregate, as: w, {size}}}"


@pytest.mark.parametrize(
    ("size", "results"),
    [
        ("count: 2", "1:1 2:3 2:6 2:12 2:24"),
        ("count: 2, window: tumbling", "2:3 2:12"),
        ("ms: 3000", "1:1 2:3 3:7 3:14 3:28"),
        ("ms: 2000, window: tumbling", "2:3 2:12"),
    ],
)
@pytest.mark.parametrize("crash", [False, True])
async def test_windows_of_one_value_a_second_survive_a_restart(plant, size, results, crash):
    await start(plant, workflow(aggregate(size), SHOW, on=ON_IN))
    for value in (1, 2, 4, 8, 16):
        await plant.write("In", value)
        await plant.advance(1)
        if value == 4:
            await plant.restart(crash=crash)
    assert await plant.logs("w") == results.split()


async def test_bad_values_are_left_out(plant, plc):
    shown = log("{{ w.avg }} {{ w.min }} {{ w.max }}")
    await start(plant, workflow(aggregate("count: 5"), shown, on="{kind: tagChange, path: Temp}"))
    for reading in ((1.0,), (None, "bad"), (4.0,)):
        plc.set("Temp", *reading)
        await plant.advance(1)
    assert (await plant.logs("w"))[-1] == "2.5 1.0 4.0"


async def test_it_goes_by_the_events_own_time_and_forgets_removed_values(plant):
    await start(plant, workflow(aggregate("ms: 10000"), SHOW))
    for second, value, action in (
        (0, 1, "Add"),
        (5, 2, "Add"),
        (12, 4, "Add"),
        (1, 8, "Add"),
        (5, 2, "Remove"),
    ):
        about = {"timestamp": f"2020-01-01T00:00:{second:02}Z", "action": action}
        await run(plant, value=value, _metadata=about)
    assert await plant.logs("w") == ["1:1", "2:3", "2:6", "2:6", "1:4"]
    assert "needs a number" in (await run(plant, value="warm"))["error"]


async def test_a_window_outlives_a_save_but_not_its_workflow(plant):
    definition = workflow(aggregate("count: 9"), SHOW, on=ON_IN)
    await start(plant)
    await save(plant, definition)
    await plant.write("In", 1)
    await save(plant, workflow(aggregate("count: 9"), SHOW, on=ON_IN, more="description: new"), "w")
    await plant.write("In", 1)
    await plant.api("DELETE", "/workflows/w")
    await save(plant, definition)
    await plant.write("In", 1)
    assert await plant.logs("w") == ["1:1", "2:2", "1:1"]


def test_a_full_window_refuses_values_until_some_have_expired(monkeypatch):
    monkeypatch.setattr(window, "MAX_VALUES", 2)
    full = Window(WindowShape(10, None, False))
    full.add(1, 1)
    full.add(2, 2)
    for at in (3, 4):
        with pytest.raises(Refusal, match="holds 2 values"):
            full.add(at, 4)
    assert full.add(11, 8)["sum"] == 10
