"""The console in a real Chromium. A conftest or a test module imports the `console` fixture from here."""

import re

import pytest
from playwright.async_api import async_playwright, expect

from support import program

PASSWORD = "correct horse battery"
TIMEOUT_MS = 20_000
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

expect.set_options(timeout=TIMEOUT_MS)


class Console:
    """After `await plant.start(yaml, real_time=True)`: `page = await console.open("/tags", "viewer")`."""

    def __init__(self, plant, browser):
        self.errors = []
        """Script errors, breaches of the content policy and requests to other hosts. Any fails the test."""
        self._plant = plant
        self._browser = browser
        self._users = set()

    async def user(self, role):
        """The e-mail address of a user with this role and `PASSWORD`."""
        email = f"{role}@example.com"
        if email not in self._users:
            self._users.add(email)
            await self._plant.api("POST", "/users", {"email": email, "password": PASSWORD, "role": role})
        return email

    async def open(self, path="/", role="admin"):
        """A Playwright page in a window of its own. With the role None, nobody is signed in."""
        origin = str((await self._plant.client()).make_url("")).rstrip("/")
        window = await self._browser.new_context(base_url=origin, viewport={"width": 1366, "height": 860})
        window.set_default_timeout(TIMEOUT_MS)
        if role is not None:
            credentials = {"email": await self.user(role), "password": PASSWORD}
            assert (
                await window.request.post("/api/v1/login", data=credentials, headers={"Origin": origin})
            ).ok
        page = await window.new_page()
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", self._note_message)
        page.on("request", lambda request: request.url.startswith(origin) or self.errors.append(request.url))
        await page.goto(path)
        return page

    def _note_message(self, message):
        # The browser also logs each refusal by the API, which is the page's to show.
        if message.type == "error" and not re.search("/api/v1/|/editor/", message.location["url"]):
            self.errors.append(f"{message.text} {message.location['url']}")


@pytest.fixture
async def console(plant):
    chromium = program("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        console = Console(plant, browser)
        yield console
        errors = list(console.errors)
        await browser.close()
    assert not errors, errors
