from playwright.async_api import expect

PLANT = """
tags: [{path: Raw, type: uint16, initial: 5}]
templates: [{name: t, parameters: [id], tags: [{path: T<id>, timeInState: {path: Raw, threshold: 5}}]}]
instances: [{template: t, id: 1}]
"""


async def test_a_total_is_explained_and_edited(plant, console):
    await plant.start(PLANT, real_time=True)
    await plant.api("POST", "/tags", {"path": "Parts", "counter": {"path": "Raw"}, "resetOn": "0 6 * * *"})
    page = await console.open("/tags/T1", "engineer")
    await expect(page.locator("main")).to_contain_text("Defined in plant.yaml:3 for t id=1")
    await expect(page.locator("main")).to_contain_text("the seconds for which Raw = 5 has held")
    await page.get_by_role("link", name="Tags").first.click()
    await page.get_by_role("link", name="Parts").click()
    await page.get_by_role("link", name="Edit").click()
    await page.get_by_label("Unit", exact=True).fill("pcs")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("main")).to_contain_text("what Raw has counted")
    assert (await plant.api("GET", "/tags/Parts"))["unit"] == "pcs"
