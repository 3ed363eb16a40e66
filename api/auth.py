"""The admin's API token, which lives in the data folder."""

import hmac
import os
import secrets
from pathlib import Path

from tagwright.runtime.errors import Refusal

TOKEN_FILE = "admin.token"


class AdminToken:
    def __init__(self, data_folder: Path) -> None:
        file = data_folder / TOKEN_FILE
        try:
            self._token = file.read_bytes().strip() if file.exists() else b""
            if not self._token:
                self._token = secrets.token_urlsafe(32).encode()
                with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
                    os.fchmod(stream.fileno(), 0o600)
                    stream.write(self._token + b"\n")
        except OSError as error:
            raise Refusal(f"{file} cannot be used: {error.strerror}") from None

    def matches(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            token.strip().encode(errors="replace"), self._token
        )
