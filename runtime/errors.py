"""Failures that are answers. Any other exception is a bug, and goes to the supervisor."""


class Refusal(Exception):
    """Something could not be done. The message is a sentence for the user, and names the cause."""


class NotFound(Refusal):
    """There is nothing of that name."""


class Conflict(Refusal):
    """The request is well formed, but clashes with what exists."""


class Unavailable(Refusal):
    """It cannot be done now and nothing was changed. Later it may work."""


class OutcomeUnknown(Refusal):
    """A request went out and no answer came. It may have taken effect, so it must not be repeated."""


class BadField(ValueError):
    """Raised by a check of a whole definition, to blame one of its fields. `at` is in camelCase."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at
