"""A stand-in for the plant's mail server."""

from collections.abc import Callable
from typing import Any

from tagwright.actors.outbox.mailer import Mail, Rejection
from tagwright.actors.scenario.format import MailServer
from tagwright.runtime.errors import Unavailable


class StandInMailer:
    def __init__(self, on_email: Callable[[dict[str, Any]], None]) -> None:
        self.server = MailServer()
        self._on_email = on_email

    async def send(self, mail: Mail) -> dict[str, Rejection]:
        if self.server.down:
            raise Unavailable("the scenario has taken the mail server down")
        if reached := [mailbox for mailbox in mail.envelope if mailbox not in self.server.refuse]:
            self._on_email({"to": reached, "subject": mail.subject, "body": mail.body})
        no = Rejection(True, "550 The scenario says so")
        return {mailbox: no for mailbox in mail.envelope if mailbox not in reached}
