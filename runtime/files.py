"""Making changes to a folder outlive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """For a folder, this covers the names in it and not their content."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
