import json

import pytest

from support import eventually
from support.mqtt import Identity
from support.smtp import MailServer
from support.workflows import plant_with, run, workflow
from tagwright.actors import Invalid
from tagwright.actors.outbox import overtaking
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.outbox.settings import SmtpSettings

STEP = "{kind: email, to: '{{ to }}', subject: '{{ subject }}', body: '{{ body }}'}"
LOGIN = {"auth": {"username": "plant", "password": "hunter2-long"}}


@pytest.fixture
async def server():
    async with MailServer() as running:
        yield running


async def start(plant, port, step=STEP, **smtp):
    smtp = {"host": "127.0.0.1", "port": port, "from": "Press shop <plant@example.com>", **smtp}
    await plant.start(f"{plant_with(workflow(step))}smtp: {json.dumps(smtp)}", real_time=True)


async def send(plant, to="ada@example.com", subject="Hot", body=""):
    return await run(plant, to=to, subject=subject, body=body)


async def problem(plant):
    return await eventually(lambda: plant.appliance.plant.service(Outbox).couriers["email"].problem)


async def test_what_arrives(plant, server):
    await start(plant, server.port)
    to = '"Müller, Jo" <jo@example.com>; ada@example.com,'
    record = await send(plant, to, "Oven at 300 °C", "Too hot\n.\n" + "é" * 2000)
    (mail,) = await server.gets(1)
    assert mail.envelope == record["detail"]["requests"][0]["to"] == ["jo@example.com", "ada@example.com"]
    assert (mail["From"], mail["Subject"]) == ("Press shop <plant@example.com>", "Oven at 300 °C")
    assert mail["To"].addresses[0].display_name == "Müller, Jo"
    assert mail["Message-ID"] == f"<{record['detail']['requests'][0]['outboxId']}@example.com>"
    assert mail.get_content().splitlines() == ["Too hot", ".", "é" * 2000]


async def test_no_subject_adds_a_header(plant, server):
    await start(plant, server.port)
    encoded = "=?utf-8?q?a=0D=0ABcc:_eve@example.com?="
    breaks = ["\r\n", "\n", "\r", "\u2028", "\x85", "\x0b", "\0"]
    for subject in [*(f"a{each}Bcc: eve@example.com" for each in breaks), encoded, "long " * 50 + "end"]:
        await send(plant, subject=subject)
    mails = await server.gets(9)
    assert [mail["Subject"] for mail in mails[:7]] == ["a Bcc: eve@example.com"] * 7
    assert [mail["Subject"] for mail in mails[7:]] == [encoded, "long " * 50 + "end"]
    assert {(mail["Bcc"], *mail.envelope) for mail in mails} == {(None, "ada@example.com")}


@pytest.mark.parametrize("to", ["a@b.c\r\nBcc: e@f.g", '"a\nb" <a@b.c>', "a@b.c> NOTIFY=NEVER", "", 5, [[]]])
async def test_a_bad_recipient_fails_the_step(plant, server, to):
    await start(plant, server.port)
    assert (await send(plant, to))["outcome"] == "failed"
    assert plant.appliance.plant.service(Outbox).couriers == {}


async def test_what_is_refused_for_good_is_a_failure_and_blocks_nothing(plant, server):
    server.answers = {"gone@example.com": "550 No such user", "Spam": "554 Looks like spam"}
    await start(plant, server.port)
    await send(plant, "gone@example.com", "1")
    await send(plant, subject="Spam")
    await send(plant, ["gone@example.com", "ada@example.com"], "2")
    await send(plant, subject="3")
    assert [mail["Subject"] for mail in await server.gets(2)] == ["2", "3"]
    errors = [each["error"].partition(": ")[2] for each in await plant.runs("w", outcome="failed")]
    no_user = "the mail server refused gone@example.com (550 No such user)"
    assert errors == [no_user, "the mail server refused it: 554 Looks like spam", no_user]


async def test_a_full_mailbox_holds_up_only_its_own_mail(plant, server):
    server.answers = {"full@example.com": "452 Mailbox full"}
    await start(plant, server.port)
    for subject in "12":
        await send(plant, "full@example.com, ada@example.com", subject)
    await server.gets(2)
    server.answers.clear()
    await send(plant, "full@example.com", "3")
    mails = await server.gets(5)
    assert [mail.envelope[0][0] + mail["Subject"] for mail in mails] == ["a1", "a2", "f1", "f2", "f3"]
    assert mails[0]["Message-ID"] == mails[2]["Message-ID"] != mails[1]["Message-ID"]
    assert await plant.runs("w", outcome="failed") == []


async def test_one_whose_text_is_always_put_off_holds_up_no_other(plant, server, monkeypatch):
    monkeypatch.setattr(overtaking, "PATIENCE_S", 0)
    server.answers = {"1": "451 The filter failed"}
    await start(plant, server.port)
    for subject in "12":
        await send(plant, subject=subject)
    await server.gets(1)
    server.answers.clear()
    assert [mail["Subject"] for mail in await server.gets(2)] == ["2", "1"]


@pytest.mark.parametrize("tls", ["auto", "implicit"])
async def test_it_signs_in_over_tls(plant, tmp_path, tls):
    authority = Identity(tmp_path, "ca")
    identity = Identity(tmp_path, "mail", authority)
    async with MailServer(identity, implicit=tls == "implicit", password="hunter2-long") as server:
        await start(plant, server.port, tls=tls, caCertificate=authority.certificate, **LOGIN)
        await send(plant)
        await server.gets(1)
        assert server.logins == [True]
    assert "hunter2" not in json.dumps(await plant.api("GET", "/plant"))


async def test_a_server_that_is_not_trusted_gets_no_password(plant, tmp_path):
    async with MailServer(Identity(tmp_path, "mail")) as server:
        await start(plant, server.port, **LOGIN)
        await send(plant)
        assert "not trusted" in await problem(plant)
        assert server.logins == []


async def test_a_server_without_tls_gets_no_password_where_tls_is_required(plant, server):
    await start(plant, server.port, tls=True, **LOGIN)
    await send(plant)
    assert "offers no TLS" in await problem(plant)
    assert server.logins == []


@pytest.mark.parametrize(
    ("fields", "required"), [(LOGIN, True), ({}, False), (LOGIN | {"tls": False}, False)]
)
def test_by_default_a_password_leaves_this_machine_only_with_tls(fields, required):
    settings = SmtpSettings.model_validate({"host": "mail.example.com", "from": "a@b.c", **fields})
    assert settings.requires_tls is required


@pytest.mark.parametrize(
    ("password", "words"), [("wrong", "refused the login"), ({"secret": "NO"}, "missing")]
)
async def test_mail_waits_for_a_login_to_be_mended(plant, server, password, words):
    await start(plant, server.port, auth={"username": "plant", "password": password})
    await send(plant)
    assert words in await problem(plant)
    assert plant.appliance.plant.service(Outbox).waiting == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (plant_with(workflow(STEP)), "the plant has no mail server"),
        ("smtp: {host: 'mail:25', from: a@b.c}", "smtp.host: write only the name"),
        ("smtp: {host: mail, from: nobody}", "smtp.from: 'nobody' is not an address"),
        (plant_with(workflow("{kind: email, to: [a@b.c, ops], subject: x}")), "to: 'ops' is not an address"),
    ],
    ids=["no server", "host", "from", "to"],
)
async def test_what_cannot_work_is_refused_at_load(plant, text, words):
    with pytest.raises(Invalid, match=words):
        await plant.start(text)
