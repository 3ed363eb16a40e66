"""`tagwright inspect`, against the real API."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from support import eventually
from support.workflows import ON_IN, delay, log, start, workflow
from tagwright.api.cli import app as command
from tagwright.api.data_folder import Address, announced
from tagwright.api.inspector.actor_screen import ActorScreen, Question
from tagwright.api.inspector.app import InspectorApp

MARKUP = "[bold]x[/nothing]\x1b[2J"


@pytest.fixture
async def service(plant):
    stuck = workflow(delay(3600), name="stuck", on=ON_IN, more="queueLimit: 3")
    await start(plant, stuck, workflow(log("{{ value }}"), on="{kind: tagChange, path: Any}"), real_time=True)
    with announced(plant.data, Address.of("127.0.0.1", (await plant.client()).port, None)):
        await plant.write("In", *range(5))
        yield plant


async def inspect(plant, *arguments):
    return await asyncio.to_thread(
        CliRunner().invoke, command, ["inspect", "--data", str(plant.data), *arguments]
    )


def terminal(plant, path=None):
    return InspectorApp(plant.data, {"search": "", "sort": "path", "limit": 200}, path)


async def shows(app, text):
    await eventually(lambda: text in "\n".join(line.text for line in app.screen._compositor.render_strips()))


async def test_once_prints_the_table_and_the_problems(service):
    answer = json.loads((await inspect(service, "--once", "--json", "--sort", "mailbox")).stdout)
    assert (answer["actors"][0]["path"], answer["actors"][0]["rate"]) == ("workflow/stuck", 0)
    assert "Mailbox full" in [problem["title"] for problem in answer["problems"]]
    assert "Mailbox full: workflow/stuck: It has 3" in (await inspect(service, "--search", "stuck")).stdout
    assert "Receives from: trigger/stuck/0" in (await inspect(service, "workflow/stuck")).stdout
    wrong = await inspect(service, "workflow/stuk")
    assert wrong.exit_code == 2 and 'did you mean "workflow/stuck"' in wrong.stderr


async def test_a_stuck_actor_is_found_and_restarted(service):
    app = terminal(service)
    async with app.run_test(size=(130, 36)) as pilot:
        await shows(app, "Mailbox full  workflow/stuck")
        await pilot.press("o")
        await shows(app, "by mailbox")
        await pilot.press("ctrl+home", "enter")
        await shows(app, "queued 3")
        await pilot.press("r")
        await shows(app, "Restart workflow/stuck?")
        await pilot.press("enter")
        await eventually(lambda: isinstance(app.screen, ActorScreen))
        assert await service.outcomes("stuck", outcome="failed") == []
        await pilot.press("r")
        await shows(app, "Restart workflow/stuck?")
        await pilot.click("#yes")
        await shows(app, "Restarts 1")
        await pilot.press("escape", "slash", "w", "/")
        await shows(app, '3 of 3 with "w/"')


async def test_suspending_and_resuming_with_the_mail_shown_as_text(service):
    app = terminal(service, "workflow/w")
    async with app.run_test(size=(130, 36)) as pilot:
        await shows(app, "running")
        await pilot.press("s")
        await eventually(lambda: isinstance(app.screen, Question))
        await pilot.press("right", "enter")
        await shows(app, "Suspended by admin")
        await service.write("Any", MARKUP)
        await shows(app, r'Any = "[bold]x[/nothing]\u001b[2J"')
        await pilot.press("u")
        await shows(app, "Resume and skip them")
        await pilot.click("#handle")
        assert await eventually(lambda: service.logs("w")) == [MARKUP]
        await service.stop()
        await shows(app, "Out of date")
