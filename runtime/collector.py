"""Keeping Python's cycle collector away from a plant's long-lived objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects at once, which the collector would otherwise walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def existing_objects_frozen() -> Iterator[None]:
    """A full collection of a large plant would hold up control for tens of milliseconds."""
    thresholds = gc.get_threshold()
    gc.freeze()
    # Above what a burst of runs allocates, so that its records are packed and gone before a collection.
    gc.set_threshold(60_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
