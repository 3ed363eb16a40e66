"""What a topic may be, and how a value becomes part of one."""

import re
from urllib.parse import quote

from tagwright.runtime.errors import Refusal

MAX_TOPIC_BYTES = 65_535

# A broker answers any of these by closing the connection, which would take every other tag with it.
_PLANE_ENDS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")
_NOT_DATA = re.compile(r"[/+#%\x00-\x1f\x7f-\x9f]|^\$")


def check_topic(topic: str) -> str:
    """One concrete topic, to read or to publish on."""
    if not topic:
        raise Refusal("give a topic, such as hall/climate")
    if "+" in topic or "#" in topic:
        raise Refusal("+ and # are wildcards: name one topic in full")
    if topic.startswith("$share/"):
        raise Refusal("a shared subscription would bring only some of the values: name the topic itself")
    if match := _FORBIDDEN.search(topic):
        raise Refusal(f"MQTT does not allow the character U+{ord(match[0]):04X} in a topic")
    if len(topic.encode()) > MAX_TOPIC_BYTES:
        raise Refusal(f"a topic has at most {MAX_TOPIC_BYTES:,} bytes")
    return topic


def within_level(text: str) -> str:
    """Percent-encodes what would add a level, be a wildcard, or reach the broker's own $ topics."""
    return _NOT_DATA.sub(lambda match: quote(match[0], safe=""), text)
