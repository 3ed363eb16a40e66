"""What the terminal's screens share: asking the service again and again, and showing its text as text."""

import asyncio
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from rich.text import Text
from textual import work
from textual.screen import Screen
from textual.widgets import DataTable, OptionList, Static
from textual.widgets.option_list import Option

from tagwright.api.client import Client
from tagwright.api.printing import printable
from tagwright.runtime.errors import Refusal, Unavailable

MIN_REST_S, MAX_REST_S = 1.0, 5.0
REST_PER_WORK = 50  # The service also runs a plant, so what is slow to answer is asked for less often.

STYLES = {"running": "green", "good": "green", "suspended": "yellow", "warn": "yellow"}


def text(content: object, style: str = "", **options: Any) -> Text:
    """Neither markup nor an escape sequence in a name or a value has any effect."""
    return Text(printable(str(content)), style, **options)


def style_of(state: str) -> str:
    return STYLES.get(state, "red")


class Service:
    """Finds the service anew after a failure, since it may have come back on another port."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._client: Client | None = None

    async def ask(self, method: str, path: str, body: Any = None, /, **query: Any) -> Any:
        client = self._client = self._client or Client(self._data)
        try:
            return await asyncio.to_thread(client.send, method, path, body, **query)
        except Unavailable:
            self._client = None
            raise


class LiveScreen(Screen[None]):
    """It has a `Static` with the id `lost`, which says so when the service gives no answer."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self.service = service

    @abstractmethod
    async def look(self) -> None:
        """Ask, and show the answer."""

    def on_screen_resume(self) -> None:
        self.keep_looking()

    @work(exclusive=True, group="look")
    async def keep_looking(self) -> None:
        """Looks at once, so calling it again refreshes."""
        lost = self.query_one("#lost", Static)
        while self.is_current:
            began = monotonic()
            try:
                await self.look()
                lost.display = False
            except Refusal as refusal:
                lost.update(text(f"Out of date: {refusal}"))
                lost.display = True
            await asyncio.sleep(min(max(MIN_REST_S, (monotonic() - began) * REST_PER_WORK), MAX_REST_S))


class Problems(OptionList):
    """`paths` has the actor of each line, if it has one."""

    paths: Sequence[str | None] = ()

    def show(self, problems: Sequence[Mapping[str, Any]], *, with_paths: bool = True) -> None:
        highlighted, self.paths = self.highlighted, [each["path"] for each in problems]
        self.set_options(
            Option(
                Text.assemble(
                    text(f"{each['title']}  ", f"bold {style_of(each['severity'])}"),
                    text(f"{each['path']}  " if with_paths and each["path"] else "", "bold"),
                    text(each["text"]),
                )
            )
            for each in problems
        )
        self.display = bool(problems)
        if problems:
            self.highlighted = min(highlighted or 0, len(problems) - 1)


class LiveTable(DataTable[Text]):
    def show(self, titles: Iterable[Text], rows: Mapping[str, Iterable[Text]]) -> None:
        """The cursor stays on its row, wherever that has moved to."""
        key, at, scrolled = self.key_at_cursor(), self.cursor_row, self.scroll_offset
        self.clear(columns=True)
        self.add_columns(*titles)
        for row_key, cells in rows.items():
            self.add_row(*cells, key=row_key)
        self.move_cursor(row=self.get_row_index(key) if key in rows and key else at, scroll=False)
        self.scroll_to(*scrolled, animate=False, immediate=True)

    def key_at_cursor(self) -> str | None:
        return self.coordinate_to_cell_key(self.cursor_coordinate).row_key.value if self.row_count else None
