"""Users and browsers for tests of the API."""

import aiohttp

PASSWORD = "warm rolls at six"
ROLES = ("viewer", "operator", "engineer", "admin")


class Visitor:
    """A client with cookies of its own, which sends `Origin` as a browser does. It follows no redirect."""

    def __init__(self, url, *, token=None, source="127.0.0.1"):
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"} if token else {"Origin": url}
        self.session = aiohttp.ClientSession(
            url,
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            connector=aiohttp.TCPConnector(local_addr=(source, 0)),
        )

    async def request(self, method, path, body=None, headers=None, **options):
        """A header that is given as None is left out."""
        headers = {name: value for name, value in (self.headers | (headers or {})).items() if value}
        return await self.session.request(
            method, path, json=body, headers=headers, allow_redirects=False, **options
        )

    async def api(self, method, path, body=None, *, status=None, **options):
        response = await self.request(method, f"/api/v1{path}", body, **options)
        answer = None if response.status == 204 else await response.json()
        assert response.status == status if status else response.ok, (response.status, answer)
        return answer

    async def sign_in(self, email, password=PASSWORD, **options):
        return await self.api("POST", "/login", {"email": email, "password": password}, **options)


class Visitors:
    """Makes visitors of the `plant` fixture's API. `close` ends them all."""

    def __init__(self, plant):
        self._plant = plant
        self._made = []

    async def new(self, **options):
        url = str((await self._plant.client()).make_url("")).rstrip("/")
        self._made.append(Visitor(url, **options))
        return self._made[-1]

    async def add_user(self, role, email=None):
        user = {"email": email or f"{role}@example.com", "password": PASSWORD, "role": role}
        return await self._plant.api("POST", "/users", user, status=201)

    async def signed_in(self, role, email=None):
        visitor = await self.new()
        await visitor.sign_in((await self.add_user(role, email))["email"])
        return visitor

    async def with_token(self, role):
        made = await self._plant.api("POST", "/tokens", {"name": f"{role}-{len(self._made)}", "role": role})
        return await self.new(token=made["token"])

    async def close(self):
        for visitor in self._made:
            await visitor.session.close()
