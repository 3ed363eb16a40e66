"""Why something happened: a chain that leads back to a person, a device or the clock.

A link is a plain tuple, because one is made for every run: who acted (`workflow/oven-hot`, `user/ada`,
`device/plc`), a number (the run's id, or a message's hop count), how many runs deep it is, and the link
before it.
"""

from collections.abc import Iterator
from typing import Any

Cause = tuple[str, Any, int, Any]

MAX_DEPTH = 32
RUNNERS = ("workflow", "handler", "job", "alarm")
"""The kinds that have runs."""
BACKFILL = "backfill"
"""A cause that goes back to this root stems from old data, and must not move a machine."""


def root(who: str, number: Any = None) -> Cause:
    return (who, number, 0, None)


def links(cause: Cause | None) -> Iterator[Cause]:
    """From the newest link back to the root."""
    while cause is not None:
        yield cause
        cause = cause[3]


def name_in(cause: Cause) -> str:
    """`ada` for `user/ada`. A root with no name gives its kind."""
    return cause[0].partition("/")[2] or cause[0]


def is_backfilled(cause: Cause) -> bool:
    return any(link[0] == BACKFILL for link in links(cause))


def is_audited(cause: Cause) -> bool:
    """Whether even a write to a memory tag goes into the audit log."""
    return cause[0].startswith(("user/", "job/"))


def described(cause: Cause | None) -> list[dict[str, Any]]:
    """The chain as JSON data, newest first."""
    chain = []
    for who, number, _, _ in links(cause):
        kind, _, name = who.partition("/")
        link: dict[str, Any] = {"kind": kind, "name": name or None}
        if kind in RUNNERS:
            link["runId"] = number
        chain.append(link)
    return chain


def loop_in(cause: Cause) -> str:
    """The sentence for a chain that went too deep, with the runs that go round."""
    names = [link[0].partition("/")[2] for link in links(cause) if not link[0].startswith("message/")]
    loop = names[: names.index(names[0], 1) + 1] if names[0] in names[1:] else names[:-1]
    return (
        f"stopped after {MAX_DEPTH} runs that started each other, in the loop {' -> '.join(reversed(loop))}"
    )
