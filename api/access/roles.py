"""The roles, and the definitions that only an admin may touch."""

from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, SecretStr

from tagwright.actors.credentials import without_tokens
from tagwright.actors.tag_spec import TagSpec
from tagwright.runtime.errors import Refusal
from tagwright.runtime.secrets import STARS, SecretName

UserRole = Literal["viewer", "operator", "engineer", "admin"]
Role = Literal["anyone", UserRole]
RANKS: dict[str, int] = {role: rank for rank, role in enumerate(get_args(Role))}


class NotSignedIn(Refusal):
    """Nothing proves who is asking."""


class Forbidden(Refusal):
    """Who is asking may not do this."""


class Caller(NamedTuple):
    name: str
    """As records show it: an e-mail address, `token:NAME`, or `admin` for the token in the data folder."""
    role: Role
    user_id: str | None = None
    session: str | None = None
    """Its key, for one who came with a cookie."""

    def may(self, role: Role) -> bool:
        return RANKS[self.role] >= RANKS[role]

    def require(self, role: Role, what: str = "This") -> None:
        if not self.may(role):
            raise Forbidden(f"{what} needs the role {role}, and {self.name} has the role {self.role}.")

    def require_for(self, spec: Any) -> None:
        """For a definition that is to be made, changed, deleted or tried."""
        if self.may("admin"):
            return
        if isinstance(spec, TagSpec) and spec.device is not None and spec.writable:
            self.require("admin", "A writable device tag")
        if _holds_secret(spec):
            self.require("admin", "A definition that refers to a secret")

    def shown(self, section: str, definition: dict[str, Any]) -> dict[str, Any]:
        """An engineer may not name a secret, and so types a token into a header. Only editors see it."""
        if section in ("workflows", "alarms") and not self.may("engineer"):
            return dict(without_tokens(definition, lambda _: STARS))
        return definition


NOBODY = Caller("", "anyone")


def _holds_secret(part: Any) -> bool:
    if isinstance(part, SecretName | SecretStr):
        return True
    if isinstance(part, BaseModel):
        part = vars(part)
    if isinstance(part, dict):
        return any(map(_holds_secret, part.values()))
    return isinstance(part, list | tuple) and any(map(_holds_secret, part))
