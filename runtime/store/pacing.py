"""When to commit what nobody waits for: as late as is allowed, since every commit wears a flash card."""

from dataclasses import dataclass

# These times are real even under a virtual clock, because the disk is.
DEFAULT_MAX_LAG_S = 0.1
SPARE_S = 0.02
PEAK_KEPT = 0.99
UNHURRIED_S = 2.0


@dataclass
class Pacing:
    max_lag_s: float = DEFAULT_MAX_LAG_S
    commit_s: float = 0.0
    """The longest of the recent commits, since a flash card is quick many times and then slow."""

    def note_commit(self, took_s: float) -> None:
        self.commit_s = max(min(took_s, self.max_lag_s), self.commit_s * PEAK_KEPT)

    def _gather_s(self, max_lag_s: float) -> float:
        return max(max_lag_s - SPARE_S - self.commit_s, max_lag_s / 2)

    @property
    def tick_s(self) -> float:
        return self._gather_s(DEFAULT_MAX_LAG_S)

    def is_last_tick(self, gathered_s: float) -> bool:
        """Whether changes of this age would be late if they waited for another tick."""
        return self.max_lag_s <= DEFAULT_MAX_LAG_S or self.is_overdue(gathered_s + self.tick_s)

    def is_overdue(self, gathered_s: float) -> bool:
        return gathered_s > self._gather_s(self.max_lag_s)

    def ends_patience(self, since_commit_s: float) -> bool:
        """For tables that are in no hurry."""
        return since_commit_s + self.tick_s > self._gather_s(max(self.max_lag_s, UNHURRIED_S))
