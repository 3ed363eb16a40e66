"""The log on standard error: with times for a terminal, and with priorities for journald."""

import logging
import os
import sys


class _ForJournal(logging.Formatter):
    """journald adds the time, and takes each line as an entry with the priority that it begins with."""

    def format(self, record: logging.LogRecord) -> str:
        priority = 3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def _goes_to_journal() -> bool:
    if (journal := os.environ.get("JOURNAL_STREAM")) is None:
        return False
    stream = os.fstat(sys.stderr.fileno())
    return journal == f"{stream.st_dev}:{stream.st_ino}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_ForJournal() if _goes_to_journal() else plain)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("tagwright").setLevel(logging.INFO)
