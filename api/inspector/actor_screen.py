"""The terminal's screen for one actor: its state, its neighbours and its messages, and acting on it."""

from datetime import datetime
from typing import Any

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, DataTable, Footer, Static

from tagwright.api.client import in_path
from tagwright.api.inspector import wording
from tagwright.api.inspector.live import LiveScreen, LiveTable, Problems, Service, style_of, text
from tagwright.runtime.errors import Refusal


class Question(ModalScreen[str | None]):
    """Gives the name of the chosen answer. Going back has the focus, so a stray Enter does nothing."""

    BINDINGS = [("escape", "dismiss", "Go back"), ("left", "app.focus_previous"), ("right", "app.focus_next")]
    DEFAULT_CSS = """
    Question { align: center middle; }
    Question Vertical { width: 72; height: auto; padding: 1 2; border: round $warning; background: $surface; }
    Question Horizontal { height: auto; margin-top: 1; align-horizontal: right; }
    Question Button { margin-left: 2; }
    """

    def __init__(self, question: str, **answers: str) -> None:
        super().__init__()
        self._question = question
        self._answers = answers

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(text(self._question))
            with Horizontal():
                yield Button("Go back")
                yield from (Button(label, "warning", id=name) for name, label in self._answers.items())

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id)


class ActorScreen(LiveScreen):
    AUTO_FOCUS = "#neighbours"
    BINDINGS = [
        ("escape", "app.pop_screen", "Back"),
        ("s", "suspend", "Suspend"),
        ("u", "resume", "Resume"),
        ("r", "restart", "Restart"),
        ("h", "hold", "Hold messages"),
    ]
    DEFAULT_CSS = """
    #figures { padding: 0 1; }
    ActorScreen > Horizontal { height: 2fr; }
    #state, #neighbours { width: 1fr; height: 100%; }
    #messages { height: 3fr; }
    """

    def __init__(self, service: Service, path: str) -> None:
        super().__init__(service)
        self.actor: dict[str, Any] | None = None
        self._path = path
        self._route = f"/actors/{in_path(path)}"
        self._holding = False

    def compose(self) -> ComposeResult:
        yield Static(text(self._path, "bold"), id="summary")
        yield Static(id="lost")
        yield Static(id="figures")
        yield Problems(classes="box")
        with Horizontal():
            yield LiveTable(id="neighbours", cursor_type="row", show_header=False, classes="box")
            yield VerticalScroll(Static(), id="state", classes="box")
        yield LiveTable(id="messages", cursor_type="none", classes="box")
        yield Footer()

    def on_mount(self) -> None:
        self.query_one("#neighbours").border_title = "Who sends to whom"
        self.query_one("#state").border_title = "State"

    async def look(self) -> None:
        actor = self.actor = await self.service.ask("GET", self._route)
        state = text(actor["state"], style_of(actor["state"]))
        self.query_one("#summary", Static).update(Text.assemble(text(self._path, "bold"), "  ", state))
        self.query_one("#figures", Static).update(
            _labelled(
                {wording.COLUMNS[name]: figure for name, figure in wording.figures(actor).items()}, "   "
            )
        )
        self.query_one(Problems).show(actor["problems"], with_paths=False)
        fields = actor["detail"] | ({"last error": actor["lastError"]} if actor["lastError"] else {})
        shown = _labelled(
            {name: wording.brief(value) or wording.UNKNOWN for name, value in fields.items()}, "\n"
        )
        self.query_one("#state > Static", Static).update(shown or text("It keeps no state.", "dim"))
        self._show_neighbours(actor)
        self._show_messages(actor)
        self.refresh_bindings()

    def _show_neighbours(self, actor: dict[str, Any]) -> None:
        rows: dict[str, tuple[Text, Text]] = {}
        for name, title in wording.NEIGHBOURS.items():
            rows |= {f"{name} {path}": (text(title, "dim"), text(path)) for path in actor[name]["paths"]}
            for remark in wording.remark_on(actor[name]):
                rows[name] = text(title, "dim"), text(remark, "dim")
        self.query_one("#neighbours", LiveTable).show((Text(), Text()), rows)

    def _show_messages(self, actor: dict[str, Any]) -> None:
        table = self.query_one("#messages", LiveTable)
        table.border_title = "Messages, held" if self._holding else "Messages from now on, newest first"
        if not self._holding:
            messages = reversed(actor["messages"] + actor["waitingMessages"])
            titles = map(text, ("Time", "Took", "Message", "Caused by", "Content"))
            table.show(titles, {str(at): _cells(message) for at, message in enumerate(messages)})

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        if path := (event.row_key.value or "").partition(" ")[2]:
            self.app.switch_screen(ActorScreen(self.service, path))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("suspend", "resume", "restart"):
            return True
        return self.actor is not None and self.actor["suspension"]["active"] == (action == "resume")

    def action_hold(self) -> None:
        self._holding = not self._holding
        self.keep_looking()

    @work
    async def action_suspend(self) -> None:
        assert self.actor is not None
        if (why_not := self.actor["suspension"]["whyNot"]) is not None:
            return self.notify(why_not, severity="warning", markup=False)
        question = f"Suspend {self._path}? {self.actor['suspension']['effect']}, until someone resumes it."
        if await self.app.push_screen_wait(Question(question, yes="Suspend")):
            await self._act("suspend")

    @work
    async def action_resume(self) -> None:
        assert self.actor is not None
        if not self.actor["suspension"]["needsChoice"]:
            return await self._act("resume")
        question = Question(wording.OLD_EVENTS, skip="Resume and skip them", handle="Resume and run them")
        if waiting := await self.app.push_screen_wait(question):
            await self._act("resume", waiting=waiting)

    @work
    async def action_restart(self) -> None:
        assert self.actor is not None
        question = f"Restart {self._path}? {wording.RESTART_EFFECTS.get(self.actor['kind'], '')}"
        if await self.app.push_screen_wait(Question(question, yes="Restart")):
            await self._act("restart")

    async def _act(self, verb: str, **body: str) -> None:
        try:
            await self.service.ask("POST", f"{self._route}/{verb}", body)
        except Refusal as refusal:
            self.notify(text(refusal).plain, severity="error", markup=False)
        self.keep_looking()


def _labelled(fields: dict[str, str], between: str) -> Text:
    return Text(between).join(
        Text.assemble(text(f"{name} ", "dim"), text(value)) for name, value in fields.items()
    )


def _cells(message: dict[str, Any]) -> list[Text]:
    when = (
        text(f"{datetime.fromisoformat(message['at']):%H:%M:%S}")
        if "at" in message
        else text("waiting", "yellow")
    )
    took = text(wording.handler_time(message.get("tookMs")), justify="right")
    rest = (message["verb"], message["cause"] or "", wording.brief(message["content"]))
    return [when, took, *map(text, rest)]
