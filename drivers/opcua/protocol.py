"""asyncua's `ua` module, without its annotations: they refuse a plain `int` wherever a number goes."""

from typing import Any

import asyncua.ua

ua: Any = asyncua.ua
