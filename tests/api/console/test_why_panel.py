"""The panel that says why."""

from playwright.async_api import expect

PLANT = """
tags:
  - {path: Oven.Temp, type: float, initial: 20, unit: °C}
  - {path: Oven.Fan, type: bool, initial: false}
workflows:
  - name: Oven hot
    triggers: [{kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250, hysteresis: 5}]
    steps: [{kind: write, path: Oven.Fan, value: true}]
jobs:
  - {name: Zero, schedule: 0 0 * * *, action: {kind: write, path: Oven.Tmp, value: 0}}
"""


async def test_pages_say_why_and_follow_the_plant(plant, console):
    await plant.start(PLANT, real_time=True)
    page = await console.open("/workflows/oven-hot", "viewer")
    await expect(page.locator("#why")).to_contain_text("Oven.Temp > 250 is false")
    await plant.api("PUT", "/tags/Oven.Temp/value", {"value": 260})
    await expect(page.locator("#why")).to_contain_text("not armed again until Oven.Temp <= 245")
    await page.goto("/jobs/zero")
    await expect(page.locator("#why .bad")).to_contain_text('did you mean "Oven.Temp"')
    await page.goto("/tags/Oven.Fan")
    await expect(page.locator("#cause li")).to_contain_text(["went from 20.0 to 260.0", "the user admin"])
