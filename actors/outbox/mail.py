"""Delivering e-mail."""

from typing import Any

from tagwright.actors.outbox.courier import Courier
from tagwright.actors.outbox.item import Item, new_id
from tagwright.actors.outbox.mailer import Mail, Mailer, Rejection
from tagwright.runtime.errors import Unavailable

MAIN_LINE = "email"


class MailCourier(Courier):
    """An item's content is `to`, `subject` and `body`.

    A recipient whom the server puts off, as for a full mailbox, gets a line of its own, `email/ADDRESS`, so
    that nobody else's alarm waits behind it. Its items also have the `messageId` that they had at first.
    """

    async def deliver(self, first: Item) -> None:
        content, only = first.content, self.destination.partition("/")[2]
        everyone = [mailbox for _, mailbox in content["to"]]
        behind = [] if only else [mailbox for mailbox in everyone if self._has_a_line(mailbox)]
        envelope = [only] if only else [mailbox for mailbox in everyone if mailbox not in behind]
        message_id = content.get("messageId", first.id)
        mail = Mail(message_id, first.queued_at, content["to"], envelope, content["subject"], content["body"])
        rejected: dict[str, Rejection] = await self.plant.service(Mailer).send(mail) if envelope else {}
        if only in rejected and not rejected[only].is_final:
            raise Unavailable(f"the mail server puts {only} off: {rejected[only].words}")

        for mailbox in behind + [mailbox for mailbox, why in rejected.items() if not why.is_final]:
            again = {**content, "messageId": message_id}
            self.outbox.keep(first._replace(id=new_id(), destination=f"{MAIN_LINE}/{mailbox}", content=again))
        if refused := [f"{mailbox} ({why.words})" for mailbox, why in rejected.items() if why.is_final]:
            self.record_failure([first], f"the mail server refused {', '.join(refused)}")
        if len(rejected) < len(envelope):
            self.delivered(first)
        else:
            self.remove(first)

    def shown(self, item: Item) -> dict[str, Any]:
        return super().shown(item) | {"to": [mailbox for _, mailbox in item.content["to"]]}

    def _has_a_line(self, mailbox: str) -> bool:
        courier = self.outbox.couriers.get(f"{MAIN_LINE}/{mailbox}")
        return courier is not None and bool(courier.items)
