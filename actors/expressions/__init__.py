"""`{{ expressions }}` in Jinja syntax.

Jinja only parses. Its tree is compiled to closures that know nothing but JSON data and a fixed set of
functions, so no Python attribute can be reached, there are no loops, and an expression costs about as much
as the same Python would.
"""

from tagwright.actors.expressions.context import Context, Evaluate, World
from tagwright.actors.expressions.templates import (
    compile_condition,
    compile_text,
    compile_value,
    is_lone_expression,
    is_template,
    lone_variable,
    tags_named,
    variables_needed,
)
from tagwright.actors.expressions.values import as_text, shown

__all__ = [
    "Context",
    "Evaluate",
    "World",
    "as_text",
    "compile_condition",
    "compile_text",
    "compile_value",
    "is_lone_expression",
    "is_template",
    "lone_variable",
    "shown",
    "tags_named",
    "variables_needed",
]
