"""The ways in which PI Web API servers may differ, where the vendor's documents are silent or disagree."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Quirks:
    replays_markers: bool = True
    """A marker that is polled again gives its events again. Otherwise it is invalid."""
    register_status: Literal[200, 201, 204] = 200
    """With 204 the marker is only in `Location`."""
    success_word: str = "Succeeded"
    poll_word: str = "Updated"
    no_events: Literal["empty", "null", "missing"] = "empty"
    first_poll_has_value: bool = False
    delete_word: Literal["Delete", "Remove"] = "Delete"
    bad_item_fails_group: bool = False
    """One dead marker or static attribute fails a shared request as a whole."""
    group_status: Literal[200, 207] = 200
    reverses_items: bool = False
    names_items: bool = True
    """Otherwise a shared poll's items have no `RequestedMarker`, and dead ones no `Source`."""
    static_attributes: Literal["conflict", "failed", "updates"] = "conflict"
    unknown_path_status: int = 404
    has_annotated: bool = True
    write_status: Literal[202, 204] = 204
    has_home_page: bool = True
    max_url_length: int = 16_000
    max_items: int = 150_000
    max_requests_per_s: int | None = None
