"""Choosing and ordering the rows of the table, in pieces small enough not to hold up control."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Callable, Sequence
from operator import attrgetter, itemgetter
from time import perf_counter
from typing import Literal, TypeVar

from pydantic import Field

from tagwright.actors.inspector.family import GROUPS, children_of, find_actor, in_group
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.actor import Actor
from tagwright.runtime.model import Model

T = TypeVar("T")
Column = Literal["path", "mailbox", "rate", "handlerMs", "handled", "dropped", "restarts"]

PIECE = 2000
GIVE_WAY_S = 0.03


class Selection(Model):
    search: str = Field("", max_length=1000)
    """A part of the path, in any case."""
    parent: str = Field("", max_length=2000)
    """An actor's path, or a group of the tree."""
    sort: Column = "path"
    """Figures are sorted with the largest first."""
    after: str = ""
    """The `nextAfter` of the page before. Only the order of paths has pages, since figures keep changing."""
    limit: int = Field(1000, ge=1, le=1000)


class Pacer:
    """For one request. Between its pieces the dispatcher goes first, for a limited time in all."""

    def __init__(self, plant: Plant) -> None:
        self._queue = plant.dispatcher.queue
        self._given_s = 0.0

    async def pieces(self, items: Sequence[T], size: int = PIECE) -> AsyncIterator[Sequence[T]]:
        for at in range(0, len(items), size):
            if at:
                await asyncio.sleep(0)
                while self._queue and self._given_s < GIVE_WAY_S:
                    began = perf_counter()
                    await asyncio.sleep(0)
                    self._given_s += perf_counter() - began
            yield items[at : at + size]


async def matching(plant: Plant, wanted: Selection, pacer: Pacer) -> list[Actor]:
    is_group, search = wanted.parent in GROUPS, wanted.search.strip().casefold()
    if wanted.parent and not is_group:
        actors = list(children_of(find_actor(plant, wanted.parent)))
    else:
        actors = list(plant.supervisor.actors.values())
    if not (is_group or search):
        return actors
    found: list[Actor] = []
    async for piece in pacer.pieces(actors):
        members = in_group(piece, wanted.parent) if is_group else piece
        found += [actor for actor in members if search in actor.path.casefold()] if search else members
    return found


async def first_by_path(actors: list[Actor], after: str, count: int, pacer: Pacer) -> list[Actor]:
    first: list[Actor] = []
    async for piece in pacer.pieces(actors):
        last = first[-1].path if len(first) == count else chr(0x10FFFF)
        if earlier := [actor for actor in piece if after < actor.path < last]:
            first = sorted(first + earlier, key=attrgetter("path"))[:count]
    return first


async def largest(
    actors: list[Actor], figure: Callable[[Actor], float | None], count: int, pacer: Pacer
) -> list[Actor]:
    """Those with equal figures stay in the order in which they were started."""
    top: list[tuple[float, Actor]] = []
    async for piece in pacer.pieces(actors):
        floor = top[-1][0] if len(top) == count else -1
        figures = zip(map(figure, piece), piece, strict=True)
        if larger := [(value or 0, actor) for value, actor in figures if (value or 0) > floor]:
            top = heapq.nlargest(count, top + larger, key=itemgetter(0))
    return [actor for _, actor in top]
