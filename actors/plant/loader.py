"""From a plant file, or a folder of them, to checked definitions. All errors are reported together."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tagwright.actors.doubts.review import Review
from tagwright.actors.doubts.text import cut_by_comments
from tagwright.actors.plant.document import listed_in, read_documents
from tagwright.actors.plant.known import Known
from tagwright.actors.plant.mending import validated
from tagwright.actors.plant.problems import Fields, Invalid, Items, Origin, Problem, origin_of, problems_in
from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.settings import Settings
from tagwright.actors.plant.templates import instances
from tagwright.actors.suggestions import nearest
from tagwright.runtime.collector import collector_paused

SUFFIXES = (".yaml", ".yml", ".json")
NOT_PLANT_FOLDERS = ("scenarios", "tagwright-data")
MAX_WARNINGS = 100


@dataclass
class LoadedPlant:
    settings: Settings = field(default_factory=Settings)
    entries: dict[str, dict[str, Entry]] = field(default_factory=lambda: {name: {} for name in SECTIONS})
    warnings: list[Problem] = field(default_factory=list)
    hollow_files: set[str] = field(default_factory=set)
    """Those with no list in them, not even an empty one."""


def load_plant(path: Path) -> LoadedPlant:
    """Raises `Invalid` with every problem, in the order of the files and their lines."""
    problems: list[Problem] = []
    with collector_paused():
        files = plant_files(path)
        documents = _documents(files, problems)
        plant = LoadedPlant(_settings(documents, problems))
        lists = (value for document in documents for value in document.values() if isinstance(value, Items))
        plant.hollow_files = set(map(str, files)) - {each.origin.file for each in lists}
        empty = plant.hollow_files - {document.origin.file for document in documents if document}
        review = _check_sections(documents, plant, problems)
        problems += review.errors()
        if problems:
            raise Invalid(_in_order(problems))
        doubts = [Problem("this file is empty", origin=Origin(file, 1)) for file in empty]
        doubts += (doubt for file in files for doubt in cut_by_comments(str(file)))
        plant.warnings = _in_order([*doubts, *review.warnings()])
    if (more := len(plant.warnings) - MAX_WARNINGS) > 0:
        plant.warnings[MAX_WARNINGS:] = [Problem(f"there are {more:,} more warnings")]
    return plant


def _in_order(problems: list[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(instances.folded(problems)), key=lambda problem: problem.origin or ("", 0))


def plant_files(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a path that cannot be reached)
        return [path]

    def refuse(error: OSError) -> None:
        # Passing over it would run the plant without some of its workflows.
        raise Invalid([Problem(f"{error.filename} cannot be read: {error.strerror}")])

    files: list[Path] = []
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name not in NOT_PLANT_FOLDERS]
        files += (Path(folder, name) for name in names if name[0] != "." and name.lower().endswith(SUFFIXES))
        if any(Path(folder).samefile(above) for above in Path(folder).parents if above.is_relative_to(path)):
            raise Invalid([Problem(f"{folder} is a link to a folder that it is in")])
    if not files:
        raise Invalid([Problem(f"the folder {path} has no .yaml, .yml or .json file")])
    return sorted(files)


def _documents(files: list[Path], problems: list[Problem]) -> list[Fields]:
    documents, unreadable = [], False
    for file in files:
        try:
            found = read_documents(file, problems)
        except Invalid as error:
            problems += error.problems
            unreadable = True
            continue
        for document in found:
            if isinstance(document, Fields):
                documents.append(document)
            elif document is not None:
                message = f"a plant file is a mapping with keys such as {', '.join(SECTIONS)}"
                problems.append(Problem(message, origin=Origin(str(file), 1)))
    if unreadable:
        # Whatever refers to something in the unreadable file would be reported too, and wrongly.
        raise Invalid(problems)
    return documents


def _settings(documents: list[Fields], problems: list[Problem]) -> Settings:
    keys = [field.alias or name for name, field in Settings.model_fields.items()]
    settings: dict[str, Any] = {}
    origins: dict[str, Origin | None] = {}
    for document in documents:
        for key in [key for key in document if key not in SECTIONS and key not in instances.KEYS]:
            origin = origin_of(document, key)
            if key not in keys:
                guess = nearest(key, [*keys, *SECTIONS, *instances.KEYS])
                problems.append(Problem(f"there is no such key{guess}", key, origin))
            elif key in settings:
                problems.append(Problem(f"this is already given at {origins[key]}", key, origin))
            else:
                settings[key], origins[key] = document[key], origin
    try:
        return validated(Settings.model_validate, settings)
    except ValidationError as error:
        for problem in problems_in(error, settings):
            key = re.split(r"[.\[]", problem.field)[0]
            problems.append(problem._replace(origin=problem.origin or origins.get(key)))
        return Settings()


def _check_sections(documents: list[Fields], plant: LoadedPlant, problems: list[Problem]) -> Review:
    expansion = instances.Expansion(documents, problems)
    waiting = {
        name: [item for document in documents for item in listed_in(document, name, problems)]
        + expansion.definitions.pop(name, [])
        for name in SECTIONS
    }
    has_smtp = any(document.get("smtp") for document in documents)
    documents.clear()
    specs: dict[str, dict[str, Any]] = {
        name: {key: None for _, data in items if (key := SECTIONS[name].key_of(data))}
        for name, items in waiting.items()
    }
    known, file = Known(specs, is_complete=expansion.is_complete, has_smtp=has_smtp), None
    review = Review(specs)
    for name, section in SECTIONS.items():
        origins: dict[str, Origin] = {}
        clashes: set[tuple[str, str]] = set()
        items = waiting[name][::-1]
        waiting[name].clear()
        while items:  # popping lets go of each item's raw data, which is larger than its model
            prefix, data = items.pop()
            if file != data.origin.file:
                file, known.folder = data.origin.file, Path(data.origin.file).parent
            key = section.key_of(data) or ""
            if key in origins:
                message = f'the {section.noun} "{key}" is already defined at {origins[key]}'
                pair = origins[key].instance, data.origin.instance
                if all(pair) and origins[key][:2] == data.origin[:2]:
                    message = f'two instances make the {section.noun} "{key}": {pair[0]} does too'
                # Two instances with one id clash on every line, and the first says it all.
                if not all(pair) or pair not in clashes:
                    problems.append(Problem(message, prefix, data.origin))
                clashes.add(pair)
            elif key:
                origins[key] = data.origin
            try:
                plant.entries[name][key] = entry = section.check(data, known, prefix)
                specs[name][key] = entry.spec
                review.note(name, entry.spec, data, prefix)
            except Invalid as error:
                problems += instances.in_instance(error.problems, data.origin.instance)
                review.note_refused(name, data, prefix)
    return review
