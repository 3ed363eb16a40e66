"""The terminal's first screen: problems, the supervision tree and the table of actors."""

from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import DataTable, Footer, Input, OptionList, Static, Tree
from textual.widgets.tree import TreeNode

from tagwright.api.inspector import wording
from tagwright.api.inspector.actor_screen import ActorScreen
from tagwright.api.inspector.live import LiveScreen, LiveTable, Problems, Service, style_of, text

SORTS = ["path", *wording.COLUMNS]
CELL_WIDTH = 8.5  # on average, of the columns after the path


class ListScreen(LiveScreen):
    AUTO_FOCUS = "LiveTable"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS = [
        ("slash", "search", "Search"),
        ("o", "next_sort", "Order"),
        ("t", "toggle_tree", "Tree"),
        ("escape", "show_all", "Show all"),
        Binding("tab", "app.focus_next", "Next pane"),
    ]
    DEFAULT_CSS = """
    ListScreen Tree { width: 28; overflow-x: hidden; }
    ListScreen.-narrow Tree, ListScreen.-wide.toggled Tree { display: none; }
    ListScreen.-narrow.toggled Tree { display: block; }
    ListScreen LiveTable { width: 1fr; height: 100%; }
    ListScreen.-narrow LiveTable.box { padding: 0; }
    ListScreen.-narrow #services { display: none; }
    ListScreen Input { display: none; }
    #services { padding: 0 1; }
    """

    def __init__(self, service: Service, selection: dict[str, Any]) -> None:
        super().__init__(service)
        self._selection = selection
        self._tree_shown: Any = None

    def compose(self) -> ComposeResult:
        yield Static("Asking the service…", id="summary")
        yield Static(id="lost")
        yield Problems(classes="box")
        yield Input(self._selection["search"], placeholder="Search paths", compact=True)
        with Horizontal():
            yield Tree[str]("", classes="box")
            yield LiveTable(cursor_type="row", classes="box")
        yield Static(id="services")
        yield Footer()

    def on_mount(self) -> None:
        tree = self.query_one(Tree)
        tree.show_root, tree.auto_expand, tree.guide_depth = False, False, 2
        tree.border_title = "Supervision tree"
        self.query_one(Problems).border_title = "Problems"

    async def look(self) -> None:
        overview = await self.service.ask("GET", "/inspector")
        count = overview["problemCount"]
        self.query_one("#summary", Static).update(
            Text.assemble(
                ("Tagwright  ", "bold"),
                f"{overview['actors']:,} actors, {wording.rate(overview['rate'])} messages a second  ",
                (f"Problems: {count:,}", "bold red") if count else ("No problems", "green"),
            )
        )
        self.query_one(Problems).show(overview["problems"])
        self.query_one("#services", Static).update(
            Text("  ").join(
                Text.assemble((f"{each['title']}: ", style_of(each["state"])), text(each["text"], "dim"))
                for each in overview["services"]
            )
        )
        if overview["tree"] != self._tree_shown:
            self._show_tree(overview["tree"])
        self._show_table(await self.service.ask("GET", "/actors", **self._selection))

    def _columns(self) -> dict[str, str]:
        columns = {"path": "Actor", "state": "State"} | wording.COLUMNS
        if self.has_class("-narrow") and self._selection["sort"] != "handled":
            del columns["handled"]
        return columns

    def _show_table(self, page: dict[str, Any]) -> None:
        table, selection, titles = self.query_one(LiveTable), self._selection, self._columns()
        table.cell_padding = 0 if self.has_class("-narrow") else 1
        # The figures must fit beside the paths, also in 80 columns.
        others_width = round((CELL_WIDTH + 2 * table.cell_padding) * (len(titles) - 1))
        path_width = max(table.size.width - others_width - 3, 12)
        table.show(
            (
                Text.assemble(" " * (name != "path"), (title, "underline" * (name == selection["sort"])))
                for name, title in titles.items()
            ),
            {actor["path"]: _cells(actor, titles, path_width) for actor in page["actors"]},
        )
        where = f" under {selection['parent']}" if selection.get("parent") else ""
        where += f' with "{selection["search"]}"' if selection["search"] else ""
        order = titles[selection["sort"]].lower()
        table.border_title = text(f"{len(page['actors']):,} of {page['total']:,}{where}, by {order}")

    def _show_tree(self, groups: list[dict[str, Any]]) -> None:
        tree, self._tree_shown = self.query_one(Tree), groups
        nodes = [node for group in tree.root.children for node in (group, *group.children)]
        expanded = {node.data: node.is_expanded for node in nodes if node.allow_expand}

        def add(parent: TreeNode[str], node: dict[str, Any]) -> None:
            name = node.get("group") or node["path"]
            if "group" in node:
                label = text(node["title"], "bold")
            else:
                label = text(
                    wording.name_in_tree(name), "" if node["state"] == "running" else style_of(node["state"])
                )
            if node["count"]:
                label.append(f" {node['count']:,}", "dim")
            expand = expanded.get(name, "group" in node)
            added = parent.add(label, name, expand=expand, allow_expand=bool(node["count"]))
            for child in node["children"]:
                add(added, child)
            if more := node["count"] - len(node["children"]):
                added.add_leaf(text(f"{more:,} more", "dim"))

        tree.root.remove_children()
        for group in groups:
            add(tree.root, group)

    def _select(self, **changes: str) -> None:
        self._selection |= changes
        self.keep_looking()

    def _look_into(self, path: str | None) -> None:
        if path is not None:
            self.app.push_screen(ActorScreen(self.service, path))

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        self._look_into(event.row_key.value)

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        if (column := list(self._columns())[event.column_index]) in SORTS:
            self._select(sort=column)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._look_into(self.query_one(Problems).paths[event.option_index])

    def on_tree_node_selected(self, event: Tree.NodeSelected[str]) -> None:
        """A branch, or its line for the rest, puts its children into the table."""
        node = event.node if event.node.data else event.node.parent
        if node is not None and node.allow_expand:
            self._select(parent=node.data or "")
        else:
            self._look_into(event.node.data)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._select(search=event.value)

    def on_input_submitted(self) -> None:
        self.query_one(Input).display = False
        self.query_one(LiveTable).focus()

    def action_search(self) -> None:
        self.query_one(Input).display = True
        self.query_one(Input).focus()

    def action_next_sort(self) -> None:
        self._select(sort=SORTS[(SORTS.index(self._selection["sort"]) + 1) % len(SORTS)])

    def action_toggle_tree(self) -> None:
        self.toggle_class("toggled")

    def action_show_all(self) -> None:
        self.query_one(Input).clear()
        self.on_input_submitted()
        self._select(search="", parent="")


def _cells(actor: dict[str, Any], columns: dict[str, str], path_width: int) -> list[Text]:
    path = text(actor["path"])
    if len(path) > path_width:  # Its end tells it from its neighbours.
        path = Text.assemble(path[:4], "…", path[5 - path_width :])
    figures = [
        text(f" {figure}", "bold yellow" if wording.is_notable(name, figure) else "", justify="right")
        for name, figure in wording.figures(actor).items()
        if name in columns
    ]
    return [path, text(f" {actor['state']}", style_of(actor["state"])), *figures]
