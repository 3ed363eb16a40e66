"""What someone probably meant to type."""

import difflib
import heapq
from collections.abc import Iterable
from itertools import islice

MAX_COMPARED = 2000
SHORTLIST = 20


def nearest(name: str, known: Iterable[str]) -> str:
    """` (did you mean "X"?)`, to put after an error, or nothing."""
    name = name[:200].lower()
    by_lower = {candidate[:200].lower(): candidate for candidate in islice(known, MAX_COMPARED)}
    # This runs beside the plant's control, and difflib takes a tenth of a second for so many names.
    pieces = {name[at : at + 3] for at in range(0, len(name), 1 + len(name) // 16)}
    likely = heapq.nlargest(SHORTLIST, by_lower, key=lambda other: sum(map(other.__contains__, pieces)))
    close = difflib.get_close_matches(name, likely, n=1, cutoff=0.7)
    return f' (did you mean "{by_lower[close[0]]}"?)' if close else ""
