"""`userLogin` and `userLogout`: fire when someone signs in or out."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator

from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec, supply
from tagwright.actors.workflow.run import Step
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Name
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope

_VERBS = {"userLogin": "login", "userLogout": "logout"}


def sign_ins(plant: "Plant") -> Topic:
    """A service of the plant: `("login" | "logout", user id, e-mail address, cause)`."""
    return Topic(plant.dispatcher)


class UserTriggerSpec(TriggerSpec):
    users: Annotated[
        tuple[Name, ...], BeforeValidator(lambda users: [users] if isinstance(users, str) else users or ())
    ] = ()
    """Ids or e-mail addresses. Empty means anyone."""

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "UserTrigger":
        return UserTrigger(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        return lambda run: supply(run, {"userId": None, "email": None})


class UserLoginSpec(UserTriggerSpec):
    kind: Literal["userLogin"]


class UserLogoutSpec(UserTriggerSpec):
    kind: Literal["userLogout"]


class UserTrigger(Subscribed[UserTriggerSpec]):
    def topic(self) -> Topic:
        return self.plant.service(sign_ins)

    def on_receive(self, message: Message) -> None:
        verb, user_id, email, cause = message
        wanted = {user.lower() for user in self.spec.users}
        if verb == _VERBS[self.spec.kind] and (not wanted or wanted & {user_id, email}):
            self.fire_with({"userId": user_id, "email": email}, cause)
