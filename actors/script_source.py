"""How a definition gives its script: as text, or as a file beside the plant's."""

from typing import Self

from pydantic import Field, ValidationInfo, model_validator

from tagwright.actors.plant.hints import BACKSLASH
from tagwright.actors.plant.known import known
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Model
from tagwright.runtime.scripts.script import Limits


class ScriptSource(Model):
    script: str = Field("", max_length=Limits.source_chars)
    file: str | None = Field(None, exclude=True)
    """Relative to the plant file. Its text takes the place of `script` when the plant loads."""

    @model_validator(mode="after")
    def _read_file(self, info: ValidationInfo) -> Self:
        if self.file is None:
            if not self.script.strip():
                raise BadField("this is required", "script")
            return self
        if (folder := known(info).folder) is None:
            raise BadField("works in plant files only: send the text as script", "file")
        if self.script:
            raise BadField("give either script or file", "file")
        if not self.file.isprintable():
            raise BadField(BACKSLASH, "file")
        try:
            with (folder / self.file.replace("\\", "/")).open(encoding="utf-8-sig") as stream:
                self.script = stream.read(Limits.source_chars + 1)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not text in UTF-8"
            raise BadField(f"{folder / self.file} cannot be read: {cause}", "file") from None
        if not self.script.strip() or len(self.script) > Limits.source_chars:
            raise BadField(f"a script has from 1 to {Limits.source_chars:,} characters", "file")
        return self
