"""What to do about a file that cannot be parsed, which the parser's own messages do not say."""

import re

import yaml

from tagwright.actors.plant.problems import OPERATOR, Origin, Problem

MAX_DEPTH = 100

BACKSLASH = "a backslash between double quotes starts an escape: use single quotes"
TAG = "put quotes around a value that begins with !"
TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep"
NO_BREAK = "this line has no-break spaces, as web pages have them: type plain spaces"
BRACES = 'put quotes around a value that has an expression: "{{ value }}"'

CURLY_QUOTES = frozenset("\u201c\u201d\u201e\u2018\u2019")
# What \a, \b, \e, \f, \v, \0, \N, \L and \P become between double quotes.
ACCIDENTAL_ESCAPE = re.compile("[\a\b\x1b\f\v\0\x85\u2028\u2029]")
# Where YAML needs a plain space. Inside a text, a no-break space is the author's business.
MISPLACED_NO_BREAK = re.compile("^(-|[a-z][A-Za-z]*:)?\xa0|\xa0$")
_JSON_COMMENT = re.compile(rb'"(?:[^"\\\n]|\\.)*+"?|(?<!:)(/[/*])')


def comment_in_json(file: str, content: bytes) -> Problem | None:
    for found in _JSON_COMMENT.finditer(content) if b"//" in content or b"/*" in content else ():
        if found[1]:
            message = "JSON has no comments: delete this one, or use YAML, where they begin with #"
            return Problem(message, origin=Origin(file, content.count(b"\n", 0, found.start()) + 1))
    return None


def syntax_problem(file: str, content: bytes, error: yaml.MarkedYAMLError) -> Problem:
    mark = error.problem_mark
    lines = content.splitlines()
    line = max(0, min(mark.line if mark else 0, len(lines) - 1))
    text = b"".join(lines[line : line + 1])
    message = f"{error.problem} {error.context or ''}".strip()
    if error.context_mark and error.context_mark.line != line:
        message += f" that begins on line {error.context_mark.line + 1}"
    begun = b"".join(lines[error.context_mark.line :][:1]) if error.context_mark else b""
    if re.match(rb"(\xef\xbb\xbf)?\s*```", text):
        message = "this is a fence from a Markdown page: delete the lines that begin with ```"
    elif re.match(rb"<{7} |={7}$|>{7} ", text) or begun.startswith(b"<<<<<<< "):
        message = "this file has a merge conflict: keep one side of it, and delete the markers"
    elif re.search(rb"operator: +>", text):
        message = OPERATOR
    elif "escape" in message or "hexdecimal" in message:
        message = BACKSLASH
    elif "nesting" in message:
        message = TOO_DEEP
    elif "alias" in message or re.search(rb":\s+@", text):
        message = 'put quotes around a value that begins with * or @: "*/5 * * * *"'
    elif re.search(rb"^[^\"']*\{\{", text):
        message = BRACES
    elif re.match(rb" *\t", text):
        message = "indent with spaces, not tabs"
    elif re.search(rb"(^ *|[-:,])\xc2\xa0", text) or b":\xc2\xa0" in begun:
        message = NO_BREAK
    elif "mapping values" in message:
        message = 'check the indentation, and put quotes around a value that has ": " in it'
    return Problem(message, origin=Origin(file, line + 1))
