"""Encrypts what may be a password, so that the store never holds it in the clear."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import pack, unpack

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "outbox.key"


class Seal:
    """A service of the plant. Its key is made at the first use."""

    def __init__(self, plant: Plant) -> None:
        self._file = plant.data_folder / KEY_FILE

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        try:
            with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                if not (key := file.read()):
                    file.write(key := Fernet.generate_key())
                    file.flush()
                    os.fsync(file.fileno())
            return Fernet(key)
        except OSError as error:
            raise Unavailable(f"{KEY_FILE} in the data folder cannot be used: {error.strerror}") from None
        except ValueError:
            raise Unavailable(f"{KEY_FILE} in the data folder is damaged: restore it, or delete it") from None

    def close(self, value: Any) -> str:
        return self._cipher.encrypt(pack(value)).decode()

    def open(self, sealed: str) -> Any:
        from cryptography.fernet import InvalidToken

        try:
            return unpack(self._cipher.decrypt(sealed))
        except InvalidToken:
            raise Refusal(f"it was stored with another {KEY_FILE}") from None
