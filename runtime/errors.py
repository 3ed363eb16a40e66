"""Failures that are answers. Any other exception is a bug, and goes to the supervisor."""

import os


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


def deepest_cause(error: BaseException) -> str:
    """In the system's words if there are any. An HTTP library often says only that it failed."""
    message = str(error) or type(error).__name__
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
        if isinstance(error, OSError) and str(error):
            # The numbers of TLS and of name lookups are not the system's.
            is_system = type(error).__module__ == "builtins"
            message = os.strerror(error.errno) if is_system and error.errno else str(error)
    return message
