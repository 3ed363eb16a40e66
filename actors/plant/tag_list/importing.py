"""A spreadsheet's tag list, as a `tags:` section or into a plant. All problems are reported together."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tagwright.actors.plant.document import read_documents
from tagwright.actors.plant.known import Known
from tagwright.actors.plant.loader import SUFFIXES, plant_files
from tagwright.actors.plant.problems import Invalid, Origin, Problem
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.tag_list.cells import definition_of, numeric_cells
from tagwright.actors.plant.tag_list.coils import restore_coils
from tagwright.actors.plant.tag_list.draft import Draft, listed
from tagwright.actors.plant.tag_list.editing import edited
from tagwright.actors.plant.tag_list.numbers import Numbers
from tagwright.actors.plant.tag_list.table import FIELDS, read_table
from tagwright.actors.plant.tag_list.writing import written
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import as_flag, untyped

Tag = dict[str, Any]

_NO_TAG = "this row looks like a heading or a total: delete it, or if it is a tag, give its type"


@dataclass(frozen=True)
class Options:
    device: str | None = None
    """For rows that name none, unless they have an initial value, which makes them memory tags."""
    decimal_mark: str | None = None
    encoding: str | None = None
    ignored_columns: Collection[str] = ()
    coil_numbers: bool = False


@dataclass
class Outcome:
    restored_coils: int
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    files: list[Path] = field(default_factory=list)


class TagList:
    """The rows as definitions, and what is wrong with them."""

    def __init__(self, file: Path, options: Options, not_modbus: Collection[str] = ()) -> None:
        self.problems: list[Problem] = []
        table = read_table(file, options.encoding, options.ignored_columns, self.problems)
        numbers = Numbers(options.decimal_mark, table.separator, numeric_cells(table))
        self.fields = [
            name for name in FIELDS if name in table.fields or (name == "device" and options.device)
        ]
        self.tags: dict[Origin, Tag] = {}
        self.rows: dict[str, Origin] = {}
        telling = {"device", "address", "type", "initial"} & {*table.fields} or {*table.fields} - {"path"}
        for row in table.rows:
            tag = definition_of(row, numbers, self.problems)
            if (
                options.device
                and "device" not in row.cells
                and ("address" in tag or "initial" not in row.cells)
            ):
                tag["device"] = options.device
            if (path := tag.get("path")) is None:
                self.note("this is required", "path", row.origin)
            elif telling and telling.isdisjoint(row.cells):
                self.note(_NO_TAG, "path", row.origin)
            elif path in self.rows:
                self.note(f'"{path}" is already on line {self.rows[path].line}', "path", row.origin)
            else:
                self.rows[path] = row.origin
                self.tags[row.origin] = {name: tag[name] for name in self.fields if name in tag}
        self.restored_coils = restore_coils(self.tags, not_modbus, options.coil_numbers, self.problems)

    def note(self, message: str, field: str, origin: Origin | None) -> None:
        self.problems.append(Problem(message, field, origin))

    def raise_problems(self) -> None:
        """Of a cell's problems only the first, since the others follow from it."""
        first: dict[Any, Problem] = {}
        for problem in self.problems:
            first.setdefault((problem.origin, problem.field or problem.message), problem)
        if first:
            raise Invalid(sorted(first.values(), key=lambda problem: problem.origin or ("", 0)))


def as_section(file: Path, options: Options) -> tuple[str, Outcome]:
    """Checked as far as that goes without knowing the devices."""
    found = TagList(file, options)
    known = Known({"devices": {tag["device"]: None for tag in found.tags.values() if "device" in tag}})
    for origin, tag in found.tags.items():
        try:
            SECTIONS["tags"].check(tag, known)
        except Invalid as invalid:
            found.problems += [problem._replace(origin=origin) for problem in invalid.problems]
        if "device" in tag and "address" not in tag:
            found.note("a device's tag needs one", "address", origin)
    found.raise_problems()
    lines = "".join([f"  - {written(tag)}\n" for tag in found.tags.values()])
    return f"tags:\n{lines}", Outcome(found.restored_coils, added=len(found.tags))


def add_to_plant(file: Path, options: Options, plant: Path, *, update: bool = False) -> Outcome:
    """In a folder, new tags go to a file that is named after the list."""
    documents = [document for each in plant_files(plant) for document in read_documents(each, [])]
    kinds = {
        str(device.get("name")): device.get("kind")
        for each in documents
        for _, device in listed(each, "devices")
    }
    existing = {str(tag.get("path")): tag for each in documents for _, tag in listed(each, "tags")}
    found = TagList(file, options, {name for name, kind in kinds.items() if kind != "modbus"})
    outcome, new = Outcome(found.restored_coils), []
    changes: dict[Path, dict[str, Tag]] = defaultdict(dict)
    for origin, tag in found.tags.items():
        if (old := existing.get(tag["path"])) is None:
            new.append(tag)
        elif not update:
            found.note(f'"{tag["path"]}" already exists at {old.origin}: --update changes it', "path", origin)
        elif differing := {
            key: tag.get(key) for key in found.fields if not _same(old.get(key), tag.get(key))
        }:
            changes[Path(old.origin.file)][tag["path"]] = differing
            outcome.updated += 1
        else:
            outcome.unchanged += 1
    del documents, existing

    home, draft = _home_of_new_tags(file, plant), Draft(plant)
    outcome.added, outcome.files = len(new), sorted({*changes, *([home] if new else [])})
    for each in outcome.files:
        as_json = each.suffix.lower() == ".json"
        try:
            draft.write(each, edited(draft.read(each), as_json, new if each == home else (), changes[each]))
        except Refusal as refusal:
            found.note(f"{each}: {refusal}", "", None)
            found.raise_problems()
    found.problems += draft.problems(found.rows)
    found.raise_problems()
    draft.save()
    return outcome


def _same(old: Any, new: Any) -> bool:
    if isinstance(new, str):
        return bool(old == new)
    old = untyped(as_flag(old) if isinstance(new, bool) else old)
    return written(old) == written(new) or (old == new and isinstance(old, bool) == isinstance(new, bool))


def _home_of_new_tags(file: Path, plant: Path) -> Path:
    if not plant.is_dir():
        return plant
    candidates = [plant / f"{file.stem.lstrip('.')}{suffix}" for suffix in SUFFIXES]
    return next(filter(Path.exists, candidates), candidates[0])
