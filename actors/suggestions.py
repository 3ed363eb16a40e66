"""What someone probably meant to type."""

import difflib
from collections.abc import Iterable
from itertools import islice

MAX_COMPARED = 2000


def nearest(name: str, known: Iterable[str]) -> str:
    """` (did you mean "X"?)`, to put after an error, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in islice(known, MAX_COMPARED)}
    close = difflib.get_close_matches(name.lower()[:200], by_lower, n=1, cutoff=0.7)
    return f' (did you mean "{by_lower[close[0]]}"?)' if close else ""
