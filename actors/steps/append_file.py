"""`appendFile`: one more row in a CSV or JSON Lines file under the data folder's `files/`."""

from collections.abc import Awaitable
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from tagwright.actors.expressions import compile_value, is_lone_expression, shown
from tagwright.actors.files.folder import Files, check_template, compile_name
from tagwright.actors.files.rows import CsvFiles, append_json
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import Retry, StepSpec, Text, Value
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Flag, checked

FileName = Annotated[Text, AfterValidator(lambda name: checked(check_template, name))]
_FORMATS = {"csv": "csv", "tsv": "csv", "jsonl": "jsonl", "ndjson": "jsonl"}


def _check_columns(row: Any) -> None:
    if not isinstance(row, dict) or not row:
        raise Refusal(f"a row of CSV maps the names of columns to values, and this is {shown(row)}")
    for name in row:
        if not name or not name.isprintable() or name != name.strip():
            raise Refusal(f"{shown(name)} cannot name a column: use one line, with no spaces around it")


class AppendFileSpec(StepSpec):
    kind: Literal["appendFile"]
    file: FileName
    """Such as `shifts.csv`, or with a date `shifts-{{ now() | date('%Y-%m') }}.csv`."""
    row: Value
    format: Literal["csv", "jsonl"] | None = None
    """Needed only if the file's name does not tell."""
    delimiter: Literal[",", ";", "\t", "|"] | None = None
    bom: Flag = False
    """Begin a new CSV file with the mark by which Excel knows UTF-8."""
    retry: Retry | None = None

    @property
    def _suffix(self) -> str:
        return self.file.rpartition(".")[2].lower()

    @property
    def _is_csv(self) -> bool:
        return (self.format or _FORMATS[self._suffix]) == "csv"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.format is None and self._suffix not in _FORMATS:
            raise BadField("end the name with .csv or .jsonl, or give a format", "file")
        if self._is_csv and not (isinstance(self.row, str) and is_lone_expression(self.row)):
            try:
                _check_columns(self.row)
            except Refusal as refusal:
                raise BadField(str(refusal), "row") from None
        return self

    def retries(self) -> Retry | None:
        return self.retry

    def compile(self, scope: Scope) -> Step:
        name_of, row_of, plant = compile_name(self.file), compile_value(self.row), scope.plant
        delimiter = self.delimiter or ("\t" if self._suffix == "tsv" else ",")
        write = partial(plant.service(CsvFiles).append, delimiter=delimiter, bom=self.bom)

        def append(run: Run) -> Awaitable[None] | None:
            name, row = name_of(run), row_of(run)
            if self._is_csv:
                _check_columns(row)
            run.trail.append((" request", {"kind": self.kind, "file": name, "row": clipped(row)}))
            if scope.trial is not None:
                return None
            job = partial(write if self._is_csv else append_json, row=row)
            return plant.service(Files).work(run, "rows", name, job)

        return append
