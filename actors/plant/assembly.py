"""The whole plant: what its files define, with the pauses and the definitions that the store holds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tagwright.actors.plant.known import Known
from tagwright.actors.plant.problems import Invalid
from tagwright.actors.plant.section import Entry, specs_of
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.settings import Settings
from tagwright.runtime.messages import thaw
from tagwright.runtime.store import Store, Table

Entries = dict[str, dict[str, Entry]]


def stored_definitions(store: Store, section: str) -> Table:
    return store.tables[f"definitions/{section}"]


def stored_pauses(store: Store) -> Table:
    """By `SECTION/KEY`: `enabled` as someone set it for a definition that a file owns."""
    return store.tables["paused"]


class Stored(NamedTuple):
    """A snapshot, so that another thread may read it."""

    definitions: Mapping[str, Mapping[str, Any]]
    pauses: Mapping[str, bool]

    @classmethod
    def of(cls, store: Store) -> "Stored":
        definitions = {name: dict(stored_definitions(store, name).items()) for name in SECTIONS}
        return cls(definitions, dict(stored_pauses(store).items()))


class Assembly:
    def __init__(self, entries: Entries, stored: Stored, settings: Settings) -> None:
        """Adds to `entries`, and touches nothing that runs."""
        self.entries = entries
        self._has_smtp = settings.smtp is not None
        self.specs = specs_of(entries)
        self.warnings: list[str] = []
        self.spent_pauses = set(stored.pauses)
        """Those that say what the file now says, or whose definition is gone."""
        for name in SECTIONS:
            self._add_all(name, stored.definitions[name])
        for row, enabled in stored.pauses.items():
            name, _, key = row.partition("/")
            entry = entries.get(name, {}).get(key)
            if entry is not None and entry.origin is not None and entry.spec.enabled != enabled:
                self.spent_pauses.remove(row)
                self._set_enabled(name, key, enabled)

    def _add_all(self, name: str, stored: Mapping[str, Any]) -> None:
        noun, errors = SECTIONS[name].noun, dict[str, Invalid]()
        for key in sorted(stored.keys() & self.entries[name].keys()):
            self.warnings.append(f'The plant file hides the {noun} "{key}" that was made through the API')
        waiting = sorted(stored.keys() - self.entries[name].keys())
        while waiting:  # More than once, since a total may come before its source.
            errors = {}
            for key in waiting:
                try:
                    known = Known(self.specs, has_smtp=self._has_smtp)
                    self._keep(name, key, SECTIONS[name].check(thaw(stored[key]), known))
                except Invalid as error:
                    errors[key] = error
            waiting = list(errors) if len(errors) < len(waiting) else []
        for key, why in errors.items():
            self.warnings.append(f'The stored {noun} "{key}" does not fit the plant, and does not run: {why}')
            self.entries[name][key] = Entry(None, problem=str(why))

    def _set_enabled(self, name: str, key: str, enabled: bool) -> None:
        try:
            self._keep(name, key, with_enabled(name, self.entries[name][key], enabled, self.specs))
        except Invalid as error:
            self.warnings.append(f'The {SECTIONS[name].noun} "{key}" cannot stay resumed: {error}')

    def _keep(self, name: str, key: str, entry: Entry) -> None:
        self.entries[name][key] = entry
        self.specs[name][key] = entry.spec


def with_enabled(name: str, entry: Entry, enabled: bool, specs: Mapping[str, Mapping[str, Any]]) -> Entry:
    changed = SECTIONS[name].check(as_given(entry.spec) | {"enabled": enabled}, Known(specs))
    changed.origin = entry.origin
    return changed


def as_given(spec: Any) -> dict[str, Any]:
    given: dict[str, Any] = spec.model_dump(exclude_unset=True)
    return given
