"""Live pages, and acting from them."""

import json
from urllib.parse import quote

from playwright.async_api import expect

from support import eventually
from tagwright.drivers.simulators.opcua import OpcUaSimulator

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;"


async def test_markup_in_a_name_a_value_or_a_log_line_stays_text(plant, console):
    workflow = {
        "id": "echo",
        "name": MARKUP,
        "triggers": [{"kind": "tagChange", "path": MARKUP, "label": MARKUP}],
        "steps": [{"kind": "log", "message": "{{ value }}"}, {"kind": "fail", "message": "{{ value }}"}],
    }
    tag = {"path": MARKUP, "type": "string", "initial": "plain", "unit": MARKUP, "description": MARKUP}
    await plant.start(json.dumps({"name": MARKUP, "tags": [tag], "workflows": [workflow]}), real_time=True)
    page = await console.open("/tags")
    intruders = page.locator("img[onerror]")

    await page.get_by_role("button", name="Write").click()
    await expect(page.locator("#write-title")).to_have_text(f"Write to {MARKUP}")
    await page.keyboard.type(f"{MARKUP}\n")
    await expect(page.locator("[data-shows=value]")).to_have_text(MARKUP)
    await plant.write(MARKUP, f"live {MARKUP}")
    await expect(page.locator("[data-shows=value]")).to_have_text(f"live {MARKUP}")
    await expect(intruders).to_have_count(0)

    run = (await plant.runs("echo"))[-1]
    for path, place in (
        (f"/runs/{run['id']}", ".log"),
        ("/workflows/echo", ".step .seen"),
        (f"/tags/{quote(MARKUP, safe='')}", "h1"),
        ("/", "#attention small"),
        ("/audit", "tbody tr"),
        ("/new/workflows?copy=echo", "#preview .trigger b"),
    ):
        await page.goto(path)
        await expect(page.locator(place).first).to_contain_text(MARKUP)
        await expect(intruders).to_have_count(0)


async def test_lists_follow_the_plant_and_a_search_and_a_refused_write_says_why(plant, console):
    await plant.start(
        """
        tags:
          - {path: Line.Speed, type: float, initial: 1, max: 10}
          - {path: Oven.Temp, type: float, initial: 20}
        workflows:
          - {name: Follow, triggers: [{kind: tagChange, path: Line.Speed}]}
        """,
        real_time=True,
    )
    page = await console.open("/tags", "operator")
    await page.keyboard.type("/speed")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await page.get_by_role("button", name="Write Line.Speed").click()
    await page.keyboard.type("11\n")
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
        "the max of Line.Speed is 10"
    )

    await page.goto("/runs")
    await expect(page.get_by_text("Nothing has run yet")).to_be_visible()
    await plant.write("Line.Speed", 2)
    await page.locator("tbody a").first.focus()
    await plant.write("Line.Speed", 3)
    await expect(page.locator("tbody tr")).to_have_count(2, timeout=8000)  # by its event, not by the timer
    await expect(page.locator("tbody tr").last.locator("a").first).to_be_focused()


async def test_a_browsed_variable_becomes_a_tag_and_an_admin_gives_access(plant, console):
    async with OpcUaSimulator() as packer:
        await packer.add("Speed", 41.5)
        await plant.start(
            f'devices: [{{name: packer, kind: opcua, url: "{packer.url}", security: none}}]', real_time=True
        )
        await eventually(lambda: plant.appliance.plant.devices["packer"].online)
        page = await console.open("/devices/packer")
        await page.get_by_label("Add Speed as a tag").click()
        await expect(page.get_by_label("Path")).to_have_value("packer.Speed")
        await page.get_by_role("button", name="Create tag").click()
        await expect(page.locator("[data-shows=value]")).to_have_text("41.5")

    await page.goto("/users")
    await page.get_by_role("button", name="New user").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_label("E-mail address").fill("shift@example.com")
    await dialog.get_by_label("Password").fill("long enough to pass")
    await dialog.get_by_role("button", name="Add").click()
    await page.get_by_label("Change shift@example.com").click()
    await dialog.get_by_label("Role").select_option("operator")
    await dialog.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("row", name="shift@example.com")).to_contain_text("operator")

    await page.get_by_role("button", name="New token").click()
    await page.keyboard.type("reports\n")
    token = await page.get_by_label("The new token").locator("input:visible").input_value()
    answer = await (await plant.client()).get("/api/v1/me", headers={"Authorization": f"Bearer {token}"})
    assert (await answer.json())["name"] == "token:reports"
