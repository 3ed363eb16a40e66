import json
import re
import tarfile

from playwright.async_api import expect

from support.browser import console  # noqa: F401


async def test_an_admin_sees_the_plan_and_reloads(plant, console):  # noqa: F811
    await plant.start("tags: [{path: A}]", real_time=True)
    page = await console.open("/appliance")

    plant.file.write_text("tags: [{path: A, unit: bar}, {pth: <b>B</b>}]")
    await page.get_by_role("link", name="Check for changes").click()
    await expect(page.locator("#reload")).to_contain_text("plant.yaml:1: tags[1].pth: there is no such key")

    plant.file.write_text("tags: [{path: A, unit: bar}, {path: <b>B</b>}]")
    await page.get_by_role("link", name="Check again").click()
    await expect(page.get_by_role("row", name="add tag <b>B</b>")).to_be_visible()
    await page.get_by_role("button", name="Reload").click()
    await expect(page.locator("#reload")).to_contain_text("just as the files say")
    assert (await plant.api("GET", "/tags/A"))["unit"] == "bar"


async def test_the_backup_and_the_export_are_downloaded(plant, console):  # noqa: F811
    await plant.start("name: Press shop\ntags: [{path: A}]", real_time=True)
    page = await console.open("/appliance")

    async def download(link):
        async with page.expect_download() as expected:
            await page.get_by_role("link", name=link).click()
        return await expected.value

    backup = await download("Download a backup")
    assert re.fullmatch(r"press-shop-\d{8}T\d{6}Z\.tar\.gz", backup.suggested_filename)
    with tarfile.open(await backup.path()) as archive:
        assert any(name.endswith("data.mdb") for name in archive.getnames())
    export = await download("Export the running plant")
    assert json.loads((await export.path()).read_text())["tags"] == [{"path": "A"}]
