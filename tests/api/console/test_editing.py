"""Making definitions in the browser."""

import re

from playwright.async_api import expect

from support import free_port

PLANT = """
timeZone: UTC
tags:
  - {path: Oven.Temp, type: float, initial: 20}
  - {path: Oven.Fan, type: bool, initial: false}
  - {path: Press.Parts, type: int64, initial: 812}
  - {path: Recipe, type: string, initial: none}
"""


def at(page, path):
    return page.locator(f'[data-field="{path}"]')


async def add(page, path, kind):
    await at(page, path).locator(".kinds > summary").last.click()
    await at(page, path).get_by_role("button", name=kind, exact=True).last.click()


async def test_a_cron_job_is_built_tried_created_and_run(plant, console):
    await plant.start(PLANT, real_time=True)
    page = await console.open("/jobs", "engineer")
    await page.get_by_role("link", name="Add the first job").click()

    await page.get_by_label("Name", exact=True).fill("Zero parts")
    await page.get_by_label("Repeat").select_option(label="Every week")
    await page.get_by_label("At", exact=True).fill("22:30")
    for day in ("Tue", "Wed", "Thu"):
        await page.get_by_label(day).uncheck()
    await expect(page.get_by_label("Cron expression")).to_have_value("30 22 * * 1,5")
    await expect(page.get_by_label("Next times").locator("li")).to_have_text(
        [re.compile("(Mon|Fri).*22:30")] * 6
    )
    await page.get_by_label("Script", exact=True).fill(
        'console.log("it was", tag("Press.Parts")); writeTag("Press.Parts", 0)'
    )
    await page.get_by_role("button", name="Try it").click()
    await expect(page.locator("#preview")).to_contain_text(re.compile("it was 812.*Press.Parts", re.S))
    assert plant.value("Press.Parts") == 812

    await page.get_by_label("Time zone").fill("Mars/Olympus")
    await page.get_by_role("button", name="Create job").click()
    await expect(at(page, "timeZone").get_by_role("alert")).to_contain_text("doesn't know the time zone")
    await expect(page.get_by_label("Time zone")).to_be_focused()
    await page.get_by_label("Time zone").fill("Europe/Brussels")
    await page.keyboard.press("Enter")

    await page.get_by_role("button", name="Run now").click()
    await page.get_by_role("dialog").get_by_role("button", name="Run now").click()
    await expect(page.locator(".log")).to_have_text("it was 812")
    assert plant.value("Press.Parts") == 0
    job = await plant.api("GET", "/cron/jobs/zero-parts")
    assert (job["schedule"], job["timeZone"]) == ("30 22 * * 1,5", "Europe/Brussels")


async def test_a_workflow_is_built_tried_run_and_changed_as_yaml(plant, console):
    await plant.start(PLANT, real_time=True)
    page = await console.open("/new/workflows", "engineer")
    await page.get_by_label("Name", exact=True).fill("Oven hot")
    await page.get_by_role("button", name="Create workflow").click()
    await expect(at(page, "triggers").get_by_role("alert")).to_have_text("No trigger node found in workflow")

    await add(page, "triggers", "Tag edge")
    await page.keyboard.type("oven.t")
    await expect(at(page, "triggers[0].path").locator("option")).to_have_count(1)
    await expect(at(page, "triggers[0].path").locator("option")).to_have_attribute("value", "Oven.Temp")
    await at(page, "triggers[0].path").locator("input").fill("Oven.Temp")
    await page.get_by_label("Operator").first.select_option(">")
    await page.get_by_label("Threshold").first.fill("250")
    await add(page, "steps", "If")
    await page.keyboard.type("value > 300")
    await add(page, "steps[0].then", "Log")
    await page.keyboard.type("Far too hot")
    await add(page, "steps[0].else", "Write")
    await page.keyboard.type("Oven.Fan")
    await page.get_by_label("Value", exact=True).fill("yes")
    await page.get_by_role("button", name="Try it").click()
    await expect(at(page, "steps[0].else[0].value").get_by_role("alert")).to_contain_text(
        "takes true or false"
    )

    await page.get_by_label("Value", exact=True).fill("true")
    await page.get_by_text("Sample payload and answers").click()
    await page.get_by_label("Sample payload").fill('{"value": 400}')
    await page.get_by_role("button", name="Try it").click()
    await expect(page.locator("#preview .step.taken .kind")).to_contain_text(["If", "Log"])
    await page.get_by_role("button", name="Create workflow").click()

    await page.get_by_role("button", name="Run now").click()
    await page.get_by_role("button", name="Run", exact=True).click()
    await expect(page.locator('[data-address="steps[0].else[0]"].taken .seen')).to_have_text(
        "Oven.Fan ← true"
    )
    assert plant.value("Oven.Fan") is True

    await page.get_by_role("button", name="Run now").click()
    await page.get_by_label("Start from").select_option(label="Fire trigger 0: Tag edge")
    async with page.expect_response("**/triggers/0/fire") as fired, page.expect_navigation():
        await page.get_by_role("button", name="Run", exact=True).click()
    assert (await fired.value).ok

    await page.get_by_role("link", name="Edit").click()
    await expect(page.get_by_label("Name", exact=True)).to_have_value("Oven hot")
    await page.get_by_role("button", name="YAML").click()
    source = page.get_by_label("The workflow as YAML")
    await expect(source).to_have_value(re.compile("threshold: 250"))
    text = await source.input_value()
    await source.fill(text + "finally:\n- {kind: write, path: Recipy, value: 1.10}\n")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text(
        f"Line {text.count(chr(10)) + 2}: finally[0].path"
    )
    await source.fill(
        text + "finally:\n- {kind: write, values: {Recipe: 1.10, Press.Parts: 9007199254740993}}\n"
    )
    await page.get_by_role("button", name="Form").click()
    await expect(at(page, "finally[0].values").get_by_label("Value").first).to_have_value('"1.10"')
    await page.get_by_role("button", name="Save").click()
    await page.get_by_role("button", name="Pause").click()
    await expect(page.locator("#lead")).to_contain_text("paused")
    saved = await plant.api("GET", "/workflows/oven-hot")
    assert list(saved["finally"][0]["values"].items()) == [("Recipe", "1.10"), ("Press.Parts", 2**53 + 1)]


async def test_every_kind_has_a_form_and_the_pickers_know_the_plant(plant, console):
    historian = {
        "name": "historian",
        "kind": "piWebApi",
        "url": f"http://127.0.0.1:{free_port()}/piwebapi",
        "auth": {"kind": "basic", "username": "reader", "password": "hunter2 and more"},
        "streams": [{"name": "kilnTemp", "piPath": r"\\AF01\Kiln|Temp"}],
    }
    await plant.start(PLANT, real_time=True)
    await plant.api("POST", "/devices", historian)
    page = await console.open("/new/workflows")
    await page.get_by_label("Name", exact=True).fill("Picked")
    await add(page, "triggers", "PI Web API")
    await page.get_by_label("Connection").select_option("historian")
    await page.get_by_label("Stream").select_option("kilnTemp")
    await add(page, "triggers", "User login")
    await page.get_by_label("admin@example.com").check()
    await page.get_by_role("button", name="Move User login up").click()
    await add(page, "triggers", "Schedule")
    await page.get_by_label("Interval (ms)").fill("5")
    await at(page, "triggers[2].type").locator("select").select_option("timeOfDay")
    await page.get_by_label("Time", exact=True).fill("22:00")
    await expect(page.get_by_label("Interval (ms)")).to_have_count(0)
    await page.get_by_role("button", name="Create workflow").click()
    await page.wait_for_url("**/workflows/picked")
    login, stream, daily = (await plant.api("GET", "/workflows/picked"))["triggers"]
    assert (daily["type"], daily["time"], daily["intervalMs"]) == ("timeOfDay", "22:00", 60_000)
    assert (login["users"], stream["connection"], stream["stream"]) == (
        ["admin@example.com"],
        "historian",
        "kilnTemp",
    )

    await page.goto("/devices/historian")
    await expect(page.get_by_role("row", name="kilnTemp")).to_contain_text("interrupted")
    await page.goto("/edit/devices/historian")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_placeholder("Type it again")).to_be_focused()  # and no stars were saved
    assert "hunter2" not in await page.content()

    schema = await plant.api("GET", "/schema")
    await page.goto("/new/workflows")
    for field in ("triggers", "steps"):
        kinds = schema["$defs"]["WorkflowSpec"]["properties"][field]["items"]["discriminator"]["mapping"]
        offers = page.locator(f'[data-field="{field}"] > * > .kinds button')
        await expect(offers).to_have_count(len(kinds))
        await offers.evaluate_all("buttons => buttons.forEach(button => button.click())")
        drawn = set(
            await page.locator("[data-field]").evaluate_all("all => all.map(each => each.dataset.field)")
        )
        for index, reference in enumerate(kinds.values()):
            model = schema["$defs"][reference.rpartition("/")[2]]
            fields = model["properties"]
            names = {name for name in fields if "const" not in fields[name]} - {"kind", "file"}
            names -= {name for each in model.get("x-choice", {}).get("fields", {}).values() for name in each}
            assert {f"{field}[{index}].{name}" for name in names} <= drawn
