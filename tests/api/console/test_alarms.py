"""Alarms in the browser."""

from playwright.async_api import expect

from support.alarms import plant_with


async def test_an_alarm_is_built_shows_up_by_itself_and_is_acknowledged(plant, plc, console):
    await plant.start(plant_with(), real_time=True)
    page = await console.open("/alarms", "engineer")
    await page.get_by_role("link", name="Add the first alarm").click()
    await page.get_by_label("Name", exact=True).fill("Hot <b>")
    await page.get_by_label("Tag", exact=True).fill("In")
    await page.get_by_label("Threshold").fill("10")
    await page.get_by_role("button", name="Create alarm").click()
    await expect(page.locator("#alarm")).to_contain_text("In > 10")

    overview = await console.open("/", "operator")
    await plant.write("In", 11)
    await overview.get_by_role("button", name="Acknowledge Hot <b>").click()
    await expect(overview.locator("#alarms")).to_contain_text("operator@example.com")

    await plant.write("In", 0, 12)
    await page.locator("#acknowledge").click()
    await page.get_by_label("Comment").fill("Door was <open>")
    await page.get_by_role("dialog").get_by_role("button", name="Acknowledge").click()
    await expect(page.locator("#alarm tbody tr").first).to_contain_text(
        "engineer@example.com: Door was <open>"
    )
    await expect(page.locator("#acknowledge")).to_have_count(0)

    await page.goto("/alarm-journal")
    await page.get_by_role("searchbox").fill("cold")
    await expect(page.locator("#list")).to_contain_text("No entry matches")
    await page.get_by_role("searchbox").fill("HO")
    await expect(page.locator("#list")).to_contain_text("Door was <open>")
