import re

from playwright.async_api import expect

from support.browser import PASSWORD


async def test_signing_in_by_keyboard_leads_to_the_page_that_was_asked_for_and_out_again(plant, console):
    await plant.start("name: Press shop", real_time=True)
    email = await console.user("viewer")
    page = await console.open("/?from=bookmark", role=None)

    await expect(page.get_by_label("E-mail address")).to_be_focused()
    await page.keyboard.type(email)
    await page.keyboard.press("Tab")
    await page.keyboard.type("wrong password\n")
    await expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await expect(page).to_have_title("Overview · Press shop")
    assert page.url.endswith("/?from=bookmark")

    await page.get_by_label("Switch between light and dark").click()
    await page.reload()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")

    await page.get_by_label("Sign out").click()
    await expect(page).to_have_url(re.compile("/signin"))
    await page.goto("/")
    await expect(page).to_have_title("Sign in · Tagwright")


async def test_signing_in_never_leads_to_another_site(plant):
    await plant.start("name: Press shop")
    client = await plant.client()
    for wanted in (
        "//example.com",
        "/\\example.com",
        "/\t/example.com",
        "https://example.com",
        "javascript:1",
    ):
        assert 'data-then="/"' in await (await client.get("/signin", params={"next": wanted})).text()
