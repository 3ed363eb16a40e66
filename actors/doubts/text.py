"""What only a file's text shows, since the parser has dropped it."""

import re
from collections.abc import Iterator
from pathlib import Path

from tagwright.actors.plant.problems import Origin, Problem

# `name: Press #2` and `message: Lot #{{ lot }}`, but not `port: 502 # the default`.
_CUT = re.compile(r"""[ -]*+(?:name|path|label|message|subject|body): ++[^"'#|>][^#]* #(?:\d|\{\{)""")


def lines_of(file: str) -> list[str]:
    try:
        content = Path(file).read_bytes() if Path(file).is_file() else b""  # A pipe can be read only once.
    except OSError:
        return []
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return re.split(r"\r\n?|\n", content.decode(encoding, "replace"))


def cut_by_comments(file: str) -> Iterator[Problem]:
    for number, line in enumerate(lines_of(file), 1):
        if " #" in line and _CUT.match(line):
            message = "from # on this is a comment: put quotes around the value if that belongs to it"
            yield Problem(message, origin=Origin(file, number))
