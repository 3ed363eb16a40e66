"""The inspector's pages, in a browser."""

from playwright.async_api import expect

from support.workflows import CLOSE, CLOSED, OPEN, OPENED, delay, start, workflow

MARKUP = "<img src=x onerror=alert(1)>"


async def test_a_stuck_actor_is_found_and_freed(plant, plc, console):
    on_any = "{kind: tagChange, path: Any}"
    stuck = workflow(OPEN, delay(3600), name="stuck", on=on_any, last=CLOSE, more="queueLimit: 3")
    await start(plant, stuck, real_time=True)
    await plant.appliance.plant.devices["plc"].until_online()
    await plant.write("Any", *range(5))
    page = await console.open("/actors", role="engineer")
    await page.get_by_role("link", name="Mailbox", exact=True).click()
    await expect(page.locator("#table tbody tr").first).to_contain_text("workflow/stuck")
    problem = page.locator(".diagnosis", has_text="Mailbox full")
    await expect(problem).to_contain_text("because it is busy with run")
    await problem.get_by_role("link", name="workflow/stuck").click()

    await plant.write("Any", MARKUP)
    await page.get_by_role("button", name="Restart").click()
    await page.locator("#confirm").get_by_role("button", name="Restart").click()
    await expect(page.locator("#messages")).to_contain_text(MARKUP)
    await expect(problem).to_have_count(0)
    await page.get_by_role("button", name="Suspend").click()
    await page.locator("#confirm").get_by_role("button", name="Suspend").click()
    await expect(page.locator("#diagnoses")).to_contain_text("Suspended by engineer@example.com")
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator("#lead")).to_have_text("running")
    assert plc.writes == [OPENED, CLOSED]


async def test_each_group_of_the_tree_stands_above_its_actors(plant, console):
    await plant.start("tags: [{path: A}]", real_time=True)
    page = await console.open("/actors")
    group, actor = [await page.locator(f"#tree .{name}").bounding_box() for name in ("branches", "leaf")]
    assert actor["y"] >= group["y"] + group["height"]
