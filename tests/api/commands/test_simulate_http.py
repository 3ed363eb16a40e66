import asyncio
import re

import aiohttp

from support import exit_code
from support.service import COMMAND


async def test_it_answers_and_prints_each_request_as_plain_text():
    arguments = ["simulate", "http", "--listen", "127.0.0.1:0", "--status", "503", "--json", "[7]"]
    process = await asyncio.create_subprocess_exec(COMMAND, *arguments, stdout=asyncio.subprocess.PIPE)
    try:
        url = re.search(r"http://[\d.]+:\d+", (await process.stdout.readline()).decode())[0]
        async with aiohttp.request("POST", f"{url}/shifts?a=1", data="12\n\x1b[2J") as answer:
            assert (answer.status, await answer.json()) == (503, [7])
        assert await process.stdout.readline() == b"POST /shifts?a=1 12\\n\\u001b[2J\n"
    finally:
        process.terminate()
        assert await exit_code(process) == 0
