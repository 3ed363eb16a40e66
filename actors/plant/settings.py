"""What a plant file says about the plant as a whole."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from tagwright.actors.mesh.spec import MeshSpec
from tagwright.actors.outbox.settings import OutboxSettings, SmtpSettings
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import Model, Name


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'The gateway doesn\'t know the time zone "{name}"') from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class RetentionSettings(Model):
    days: float = Field(90, gt=0)
    runs: int = Field(2000, ge=1)
    megabytes: int = Field(1024, ge=1)


class StorageSettings(Model):
    max_lag_ms: int = Field(100, ge=100, le=10_000)
    """How long run records and state may wait for the disk. A longer time spares a flash card."""


class Settings(Model):
    name: Name = "Tagwright"
    time_zone: TimeZone | None = None
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    storage: StorageSettings = Field(default_factory=StorageSettings)
    smtp: SmtpSettings | None = None
    outbox: OutboxSettings = Field(default_factory=OutboxSettings)
    mesh: MeshSpec | None = None

    def zone(self) -> ZoneInfo:
        if self.time_zone is not None:
            return ZoneInfo(self.time_zone)
        import tzlocal

        try:
            return tzlocal.get_localzone()
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Refusal("this machine's time zone is unknown: give the plant a timeZone") from None
