"""The terminal inspector."""

from pathlib import Path
from typing import Any

from textual.app import App

from tagwright.api.inspector.actor_screen import ActorScreen
from tagwright.api.inspector.list_screen import ListScreen
from tagwright.api.inspector.live import Service


class InspectorApp(App[None]):
    TITLE = "Tagwright actors"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [("q", "quit", "Quit")]
    CSS = """
    #summary { padding: 0 1; background: $panel; }
    #lost { display: none; padding: 0 1; background: $error; color: $text; }
    .box, .box:focus { padding: 0 1; border: round $panel-lighten-2; border-title-color: $text-muted; }
    .box, .box:focus { background: $background; background-tint: transparent; scrollbar-size: 1 1; }
    .box:focus { border: round $primary; border-title-color: $primary; }
    Problems.box { display: none; height: auto; max-height: 30%; }
    Problems:blur > .option-list--option-highlighted { background: transparent; }
    """

    def __init__(self, data: Path, selection: dict[str, Any], path: str | None = None) -> None:
        super().__init__()
        self._service = Service(data)
        self._selection = selection
        self._path = path

    def on_mount(self) -> None:
        self.push_screen(ListScreen(self._service, self._selection))
        if self._path is not None:
            self.push_screen(ActorScreen(self._service, self._path))
