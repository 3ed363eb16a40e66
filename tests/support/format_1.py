"""What the maker and the reader of the format 1 fixture share."""

import socket
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "runtime" / "store" / "format-1"


@contextmanager
def closed_port():
    """Ours, and refusing every connection."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def plant_text(pi_url, mail_port):
    text = (FOLDER / "plant.yaml").read_text(encoding="utf-8")
    return text.replace("PI_URL", pi_url).replace("MAIL_PORT", str(mail_port))
