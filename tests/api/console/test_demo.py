import asyncio
import re

import aiohttp

from support import eventually, exit_code
from support.service import COMMAND


async def test_the_printed_sign_in_opens_a_plant_that_is_alive():
    demo = await asyncio.create_subprocess_exec(
        COMMAND, "demo", "--listen", "127.0.0.1:0", stdout=asyncio.subprocess.PIPE
    )
    try:
        told = dict(re.findall(r"([\w-]+): +(\S+)\n", (await demo.stdout.readuntil(b"Ctrl-C")).decode()))
        async with aiohttp.ClientSession(
            told["Console"], cookie_jar=aiohttp.CookieJar(unsafe=True)
        ) as session:
            await session.post("/api/v1/login", json={"email": told["E-mail"], "password": told["Password"]})

            async def is_alive():
                page = await (await session.get("/")).text()
                return all(words in page for words in ("3 of 3", "None with bad quality", "Check each loaf"))

            await eventually(is_alive)
    finally:
        demo.terminate()
        assert await exit_code(demo) == 0
