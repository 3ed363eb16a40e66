"""How a request to PI can fail, sorted by what to do about it."""

from tagwright.runtime.errors import Refusal, Unavailable

UNAUTHORIZED, NOT_FOUND, TOO_MANY_REQUESTS = 401, 404, 429


class Rejected(Refusal):
    """PI understood and said no. Asking again the same way will not help."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Trouble(Unavailable):
    """The fault may pass. There is no `status` if no reply came, and `sent` is False if nothing went out."""

    def __init__(self, message: str, status: int | None = None, *, sent: bool = True) -> None:
        super().__init__(message)
        self.status = status
        self.sent = sent

    @property
    def may_be_one_stream(self) -> bool:
        """PI reports missing rights on one object as a 401 or a 500, just like its own faults."""
        return self.status not in (None, TOO_MANY_REQUESTS, 503)
