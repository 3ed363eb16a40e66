from playwright.async_api import expect

from support import free_port
from support.mesh import on, site  # noqa: F401
from support.workflows import workflow

NAME = "<b>Paint</b> shop"


async def test_an_admin_pairs_follows_a_message_and_unpairs(plant, console, site):  # noqa: F811
    await site.serve()
    other = await site.join("B")
    await plant.start(site.text(workflow(on=on("m"))), real_time=True)
    page = await console.open("/peers")
    await other.api("POST", "/peers", {"name": "A", "key": await page.locator("#own-key").inner_text()})

    await page.get_by_role("button", name="Pair an appliance").click()
    dialog = page.get_by_role("dialog", name="Pair an appliance")
    await dialog.get_by_label("Name").fill(NAME)
    await dialog.get_by_label("Key").fill(other.key[:-1])
    await dialog.get_by_role("button", name="Pair").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("59 characters")
    await dialog.get_by_label("Key").fill(other.key)
    await dialog.get_by_role("button", name="Pair").click()
    await expect(page.get_by_role("row", name=NAME)).to_contain_text("there and back")

    await site.all_online()
    await other.send("m", to="A", wait=True)
    [record] = await plant.runs("w")
    await page.goto(f"/runs/{record['id']}")
    await expect(page.locator("main")).to_contain_text(f'from paired appliance "{NAME}" ({other.id})')

    await page.goto("/peers")
    await page.get_by_role("button", name=f"Unpair {NAME}").click()
    await page.get_by_role("dialog").get_by_role("button", name="Unpair").click()
    await expect(page.get_by_role("row", name=NAME)).to_have_count(0)


async def test_the_overview_says_when_the_mesh_is_out_of_reach(plant):
    await plant.start(f'mesh: {{url: "nats://127.0.0.1:{free_port()}"}}', real_time=True)
    text = await (await (await plant.client()).get("/")).text()
    assert '<a href="/peers">' in text.partition('id="attention"')[2] and "All is well" not in text
