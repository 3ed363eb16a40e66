"""Three services, each a process of its own, and a real server."""

import asyncio
import subprocess

from support import eventually
from support.mesh import Tap, on, reply, send
from support.service import COMMAND, Service
from support.workflows import log, workflow
from tagwright.actors.mesh.envelope import Letter, seal, unseal

DOUBLE = workflow(reply("{{ n * 2 }}"), name="double", on=on("double"))


async def test_three_appliances(site):
    server, services = await site.serve(), []
    for name, following in ("AB", "BC", "CA"):
        ring = workflow(
            log("{{ messageHops }}"), send("ring", following), name="ring", on=on("ring", "whenBusy: queue")
        )
        member = site.member(name)
        mesh = site.mesh_line(sorted(set("ABC") - {name}))
        member.file.write_text(f"workflows: [{DOUBLE}, {ring}]\n{mesh}")
        services.append(Service(member.file, member.data))
    a, b, c = await asyncio.gather(*map(site.enter, services))
    key_b, key_c = site.member("B").identity.key, site.member("C").identity.key
    tap = await site.enter(Tap(server.url))

    async def are_online():
        pages = [await each.api("GET", "/peers") for each in services]
        return all(peer["online"] for page in pages for peer in page["peers"])

    async def ask(n, to="B", status=None):
        body = {"name": "double", "payload": {"n": n}, "to": to, "wait": True}
        return await a.api("POST", "/messages", body, status=status)

    async def runs(service, name):
        return (await service.api("GET", f"/runs?workflow={name}"))["runs"]

    async def is_dropped(service, key, data, *reasons):
        async def count():
            dropped = (await service.api("GET", "/peers"))["mesh"]["dropped"]
            return sum(dropped[why] for why in reasons)

        async def has_risen():
            return await count() > before

        before = await count()
        await tap.publish(key, data)
        return await eventually(has_risen)

    # The command, beside the running service.
    printed = await asyncio.to_thread(subprocess.check_output, [COMMAND, "identity", "--data", a.data])
    assert printed.decode() == (await a.api("GET", "/peers"))["mesh"]["key"] + "\n"

    # Request and reply.
    await eventually(are_online)
    assert await ask(21) == {"recipients": 1, "reply": 42}
    assert (await ask(4, "C"))["reply"] == 8

    # Unsigned, altered, unpaired and replayed, here and to a third appliance.
    letter, stranger = await tap.letter_with(key_b), site.member("Stranger").identity
    body = unseal(site.member("B").identity, {site.member("A").identity.key}, letter)
    assert isinstance(body, Letter)
    body.id = bytes(16)
    assert await is_dropped(b, key_b, letter, "replayed")
    assert await is_dropped(b, key_b, b'{"name": "double"}', "unsigned")
    assert await is_dropped(b, key_b, letter.replace(b"\xa1n\x15", b"\xa1n\x16"), "altered")
    assert await is_dropped(b, key_b, seal(stranger, key_b, body), "unpaired")
    assert await is_dropped(c, key_c, letter, "misaddressed")
    assert await is_dropped(c, key_c, letter.replace(key_b, key_c), "altered")
    assert [len(await runs(each, "double")) for each in (b, c)] == [1, 1]

    # Hops: A, B, C, A and B get one each, and B's send would be the sixth.
    await a.api("POST", "/messages", {"name": "ring"})

    async def stopped():
        return [each["error"] for each in await runs(b, "ring") if each["error"]]

    assert "the limit is 5 hops" in (await eventually(stopped))[0]
    assert [len(await runs(each, "ring")) for each in services] == [2, 2, 1]

    # Replayed after the receiver has crashed.
    await b.api("POST", "/workflows/double/run", {"parameters": {"n": 0}})  # which puts its records on disk
    await b.kill()
    await b.start()
    await eventually(are_online)
    assert await is_dropped(b, key_b, letter, "replayed")

    # Without the server a send fails, and is not made up for when it is back.
    await server.kill()

    async def has_noticed():
        return not (await a.api("GET", "/peers"))["mesh"]["connected"]

    await eventually(has_noticed)
    assert "cannot be reached" in (await ask(1, status=503))["error"]
    await server.start()
    await eventually(are_online)
    assert (await ask(5))["reply"] == 10
    assert len(await runs(b, "double")) == 3
