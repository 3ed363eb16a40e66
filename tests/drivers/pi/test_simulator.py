"""`tagwright simulate pi`, and that the simulator is as strict as a real server."""

import asyncio
import re
import subprocess

import httpx
import pytest

from support import eventually, exit_code
from support.pi import KILN, workflow
from support.service import COMMAND


async def test_the_command_serves_a_kiln(site):
    arguments = ["simulate", "pi", "--listen", "127.0.0.1:0", "--fault", "expired", "--every", "2"]
    process = await asyncio.create_subprocess_exec(COMMAND, *arguments, stdout=subprocess.PIPE)
    try:
        url = re.search(r"http://\S+piwebapi", (await process.stdout.readline()).decode())[0]
        await site.start(workflow(), url=url)

        async def backfilled():
            inputs = [run["detail"]["input"] for run in await site.plant.runs("follow")]
            return [each["result"]["value"] for each in inputs if each["_metadata"]["backfilled"]]

        assert 280 <= (await eventually(backfilled))[0] <= 340
    finally:
        process.terminate()
        assert await exit_code(process) == 0


@pytest.mark.parametrize(
    ("argument", "words"),
    [("Flow=1", "write a PI path"), ("--fault=fire", "the faults are"), ("--quirk=no_events=3", "no_events")],
)
def test_the_command_says_what_is_wrong(argument, words):
    arguments = [COMMAND, "simulate", "pi", "--listen", "127.0.0.1:0", argument]
    ended = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, words in ended.stderr) == (2, True)


async def test_it_refuses_what_pi_refuses(site):
    stream = f"streams/{site.server.streams[KILN.upper()].web_id}"
    async with httpx.AsyncClient(base_url=site.server.url, trust_env=False) as http:
        assert (await http.post(f"{stream}/updates")).status_code == 403
        assert (await http.get("points", params={"path": KILN})).status_code == 404
        assert (await http.get(f"{stream}/recorded?maxCount=150001")).status_code == 400
        site.server.now, site.server.quirks.max_requests_per_s = lambda: 0, 1
        assert [(await http.get(f"{stream}/value")).status_code for _ in range(2)] == [200, 429]
