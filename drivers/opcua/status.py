"""Status codes. The top two bits give the severity, the top sixteen the name, and the rest are flags."""

from asyncua.ua.status_codes import get_name_and_doc

BAD = 0x8000_0000
UNCERTAIN = 0x4000_0000
OVERFLOW = 0x0480  # "these are a value's flags", and "values before this one were dropped"


def status_name(code: int) -> str:
    return get_name_and_doc(code & 0xFFFF_0000)[0]


def describe_status(code: int) -> str:
    name, meaning = get_name_and_doc(code & 0xFFFF_0000)
    if meaning.startswith("Unknown StatusCode"):
        return f"{name} (0x{code:08X})"
    return f"{name} ({meaning.rstrip('.')})"
