"""The plant's SMTP client."""

import asyncio
import os
import socket
import ssl
from collections.abc import Sequence
from datetime import datetime, tzinfo
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, formataddr
from typing import TYPE_CHECKING, NamedTuple

from tagwright.actors.outbox.addresses import Address, parse_address
from tagwright.actors.outbox.courier import Later
from tagwright.actors.outbox.overtaking import Declined
from tagwright.actors.outbox.settings import SmtpSettings
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.secrets import reveal

if TYPE_CHECKING:
    import aiosmtplib

ANSWER_WITHIN_S = 60.0
LOGIN_RETRY_S = 300.0  # servers lock an account that keeps trying
_LOGIN_NEEDED, _TOO_LARGE = 530, 552


class Mail(NamedTuple):
    id: str
    written_at: float
    to: Sequence[tuple[str, str]]
    """Names and mailboxes, for the header."""
    envelope: Sequence[str]
    """The mailboxes that get it this time."""
    subject: str
    body: str


class Rejection(NamedTuple):
    is_final: bool
    words: str


class Mailer:
    """A service of the plant, so that a scenario can put a stand-in in its place."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant

    async def send(self, mail: Mail) -> dict[str, Rejection]:
        """Gives those who did not get it. Raises `Unavailable`, or another `Refusal` if it never will go."""
        import aiosmtplib

        if (smtp := self._plant.settings.smtp) is None:
            raise Unavailable("the plant has no smtp")
        sender, (host, port) = parse_address(smtp.from_), smtp.endpoint
        message = await asyncio.to_thread(compose, mail, sender, self._plant.zone)
        client = aiosmtplib.SMTP(
            hostname=host,
            port=port,
            local_hostname=socket.gethostname(),
            timeout=ANSWER_WITHIN_S,
            use_tls=smtp.begins_with_tls,
            start_tls=False,
            tls_context=None if smtp.tls == "none" else await asyncio.to_thread(self._trust, smtp),
        )
        try:
            async with client:
                await self._sign_in(client, smtp)
                rejected, _ = await client.sendmail(sender.mailbox, mail.envelope, message)
            return {mailbox: _rejection(answer.code, answer.message) for mailbox, answer in rejected.items()}
        except aiosmtplib.SMTPRecipientsRefused as all_of_them:
            return {each.recipient: _rejection(each.code, each.message) for each in all_of_them.recipients}
        except aiosmtplib.SMTPAuthenticationError as error:
            raise Later(
                f"the mail server refused the login ({error.code}): check auth", LOGIN_RETRY_S
            ) from None
        except aiosmtplib.SMTPResponseException as error:
            why = _rejection(error.code, error.message)
            # Whatever it says before it has seen the message goes for all messages, and is the plant's fault.
            is_about_it = isinstance(error, aiosmtplib.SMTPDataError) or error.code == _TOO_LARGE
            if is_about_it and why.is_final:
                raise Refusal(f"the mail server refused it: {why.words}") from None
            raise (Declined if is_about_it else Unavailable)(f"the mail server answers {why.words}") from None
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            raise Unavailable(_trouble(error, f"{host}:{port}")) from None

    async def _sign_in(self, client: "aiosmtplib.SMTP", smtp: SmtpSettings) -> None:
        if smtp.tls != "none" and not smtp.begins_with_tls:
            await client._ehlo_or_helo_if_needed()
            if client.supports_extension("starttls"):
                await client.starttls()
            elif smtp.requires_tls:
                raise Unavailable("the mail server offers no TLS: write tls: none to send without it")
        if smtp.auth is not None:
            try:
                password = reveal(smtp.auth.password, self._plant.data_folder)
            except Refusal as missing:
                raise Unavailable(str(missing)) from None
            await client.login(smtp.auth.username, password)

    def _trust(self, smtp: SmtpSettings) -> ssl.SSLContext:
        try:
            if smtp.ca_certificate is None:
                return ssl.create_default_context()
            return ssl.create_default_context(cadata=reveal(smtp.ca_certificate, self._plant.data_folder))
        except Refusal as missing:
            raise Unavailable(str(missing)) from None
        except (ssl.SSLError, TypeError, ValueError):
            raise Unavailable("the caCertificate of smtp is not a certificate in PEM form") from None


def _rejection(code: int, message: str) -> Rejection:
    words = " ".join(f"{code} {message}".encode(errors="replace").decode().split())[:300]
    if code == _LOGIN_NEEDED:
        raise Unavailable(f"the mail server answers {words}: check auth and tls")
    return Rejection(code >= 500, words)


def _trouble(error: BaseException, server: str) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"the certificate of the mail server is not trusted: {cause.verify_message.rstrip('.')}. It must "
            "name the host, and come from caCertificate or else from an authority that this system trusts"
        )
    if isinstance(cause, ConnectionError) and cause.errno:
        return f"the mail server at {server} cannot be reached: {os.strerror(cause.errno)}"
    return f"the mail server at {server} cannot be used: {str(cause) or error}"


def compose(mail: Mail, sender: Address, zone: tzinfo) -> bytes:
    """The same bytes at every attempt."""
    # Set raw, or the library would decode text that looks encoded, and could find a line break in it.
    message = EmailMessage(SMTP.clone(refold_source="none"))
    is_plain = mail.subject.isascii() and "=?" not in mail.subject
    message.set_raw("From", formataddr(sender))
    message.set_raw("To", ",\n ".join(map(formataddr, mail.to)))
    message.set_raw("Subject", Header(mail.subject, "ascii" if is_plain else "utf-8", 76, "Subject").encode())
    message.set_raw("Date", format_datetime(datetime.fromtimestamp(mail.written_at, zone)))
    message.set_raw("Message-ID", f"<{mail.id}@{sender.mailbox.partition('@')[2]}>")
    message.set_raw("Auto-Submitted", "auto-generated")
    message.set_content(mail.body, cte="quoted-printable")
    return message.as_bytes()
