"""Changes to a plant's files, which the loader sees before the plant does."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from tagwright.actors.plant.document import read_documents
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.problems import Fields, Invalid, Items, Origin, Problem
from tagwright.actors.plant.tag_list.editing import Edited
from tagwright.runtime.errors import Refusal

_IN_A_TAG = re.compile(r"tags\[([0-9]+)\]\.?(.*)")


def listed(document: Any, section: str) -> Iterator[tuple[int, Fields]]:
    if isinstance(document, Fields) and isinstance(items := document.get(section), Items):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, Fields))


class Draft:
    def __init__(self, plant: Path) -> None:
        self._plant = plant
        self._before: dict[Path, bytes | None] = {}
        self._edits: dict[Path, Edited] = {}
        self._after: dict[Path, bytes] = {}

    def read(self, file: Path) -> str:
        content = self._before[file] = _content_of(file)
        return (content or b"").decode(json.detect_encoding(content or b""))

    def write(self, file: Path, edited: Edited) -> None:
        self._edits[file] = edited
        self._after[file] = edited.text.encode(json.detect_encoding(self._before[file] or b""))

    def problems(self, rows: Mapping[str, Origin]) -> list[Problem]:
        """What the loader finds. It is blamed on the tag's row, or else on the line as it still is."""
        folder = self._plant if self._plant.is_dir() else self._plant.parent
        real = folder.resolve()
        changed = {real / file.relative_to(folder): content for file, content in self._after.items()}
        with tempfile.TemporaryDirectory() as scratch:
            # From one level up, because a script may be named as ../scripts/next.js.
            _mirror(real.parent, Path(scratch, "above"), changed)
            twin = Path(scratch, "above", real.name)
            try:
                tags = load_plant(twin / self._plant.relative_to(folder)).entries["tags"]
            except Invalid as invalid:
                return list(self._blamed(invalid.problems, rows, twin, folder))
        return [Problem("could not be added", "path", at) for path, at in rows.items() if path not in tags]

    def _blamed(
        self, problems: Sequence[Problem], rows: Mapping[str, Origin], twin: Path, folder: Path
    ) -> Iterator[Problem]:
        @cache
        def paths_in(file: str) -> dict[tuple[int, int], str]:
            """By a tag's place in its list, and by each line that a problem with it may name."""
            return {
                (index, line): str(tag.get("path"))
                for document in read_documents(Path(file), [])
                for index, tag in listed(document, "tags")
                for line in (tag.origin.line, *tag.lines.values())
            }

        def as_it_is(file: str, line: int) -> Origin:
            real = folder / Path(file).relative_to(twin)
            return Origin(str(real), self._edits[real].line_before(line) if real in self._edits else line)

        place = re.compile(rf"({re.escape(str(twin))}/[^:]+)(?::([0-9]+))?")
        for message, field, origin in problems:
            message = place.sub(
                lambda at: str(as_it_is(at[1], int(at[2] or 1))) if at[2] else as_it_is(at[1], 1).file,
                message,
            )
            if origin is None:
                yield Problem(message, field)
            elif (in_tag := _IN_A_TAG.fullmatch(field)) and (
                row := rows.get(paths_in(origin.file).get((int(in_tag[1]), origin.line), ""))
            ):
                yield Problem(message, in_tag[2], row)
            else:
                yield Problem(message, field, as_it_is(origin.file, origin.line))

    def save(self) -> None:
        """All files are written out in full before the first one takes its place."""
        with ExitStack() as cleanup:
            staged = {}
            for file, content in self._after.items():
                try:
                    staged[file] = _stage(file.resolve(), content, cleanup)
                except OSError as error:
                    raise Refusal(f"{file} cannot be written: {error.strerror}") from None
            for file in staged:
                if _content_of(file) != self._before[file]:
                    raise Refusal(f"{file} was changed during the import: run it again")
            for file, temporary in staged.items():
                temporary.replace(file.resolve())


def _content_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _mirror(folder: Path, twin: Path, changed: dict[Path, bytes]) -> None:
    """Links to all that is in a folder, but for the changed files and the folders that lead to them."""
    twin.mkdir()
    names = {file.relative_to(folder).parts[0] for file in changed if file.is_relative_to(folder)}
    for name in names:
        if folder / name in changed:
            (twin / name).write_bytes(changed[folder / name])
        else:
            _mirror(folder / name, twin / name, changed)
    with suppress(PermissionError, FileNotFoundError):
        for entry in folder.iterdir():
            if entry.name not in names:
                (twin / entry.name).symlink_to(entry)


def _stage(file: Path, content: bytes, cleanup: ExitStack) -> Path:
    temporary = file.with_name(f".{file.name}.{os.getpid()}")
    with temporary.open("xb") as stream:
        cleanup.callback(temporary.unlink, missing_ok=True)
        if file.exists():
            file.open("ab").close()  # Replacing it would pass over a file that was made read-only.
            shutil.copymode(file, temporary)
            with suppress(PermissionError):  # The service's user must still be able to read it after sudo.
                os.chown(temporary, file.stat().st_uid, file.stat().st_gid)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    return temporary
