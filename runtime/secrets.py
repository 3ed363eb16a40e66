"""Passwords and keys. Definitions name them; only the code that connects ever sees them."""

import contextlib
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr, ValidatorFunctionWrapHandler, WrapValidator

from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import Model

STARS = "*" * 10


class SecretName(Model):
    secret: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", max_length=100)


def _one_error(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if value == STARS:
        raise ValueError("these stars only stand for a password: type it again, or write {secret: NAME}")
    try:
        return validate(value)
    except ValueError:
        raise ValueError("write {secret: NAME}, with letters, digits and _ in the name") from None


# A password that was typed into the definition itself is shown as stars.
Secret = Annotated[SecretName | SecretStr, WrapValidator(_one_error)]


def unstarred(given: Any, before: Any) -> Any:
    """A definition that was read and sent back keeps the passwords that it showed as stars."""
    if given == STARS and isinstance(before, SecretStr):
        return before.get_secret_value()
    if isinstance(given, dict) and isinstance(before, dict):
        return {key: unstarred(value, before.get(key)) for key, value in given.items()}
    return given


def reveal(secret: SecretName | SecretStr, data_folder: Path) -> str:
    if isinstance(secret, SecretStr):
        return secret.get_secret_value()
    variable, file = f"TAGWRIGHT_SECRET_{secret.secret}", data_folder / "secrets" / secret.secret
    if variable in os.environ:
        return os.environ[variable]
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except FileNotFoundError:
        trouble = f"is missing: set the variable {variable} or save it in {file}"
    except OSError as error:
        trouble = f"cannot be read by the service's user: {file}: {error.strerror}"
    except UnicodeDecodeError:
        trouble = f"cannot be read: save {file} as UTF-8"
    raise Refusal(f"the secret {secret.secret} {trouble}")


def all_secrets(data_folder: Path) -> set[str]:
    """The values of all named secrets, for keeping them out of what is shown."""
    values = {value for name, value in os.environ.items() if name.startswith("TAGWRIGHT_SECRET_")}
    for file in (data_folder / "secrets").glob("*"):
        with contextlib.suppress(Refusal):
            values.add(reveal(SecretName.model_construct(secret=file.name), data_folder))
    return values
