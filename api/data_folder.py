"""The files in the data folder through which local commands find the service and prove who they are."""

import fcntl
import ipaddress
import json
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, Self

from tagwright.runtime.errors import Refusal

log = logging.getLogger(__name__)

TOKEN_FILE = "admin.token"
ADDRESS_FILE = "address.json"
RETRY_S = 1.0


class Address(NamedTuple):
    url: str
    """For programs on this machine."""
    public_url: str
    certificate: str | None
    """With TLS, the one that the service shows, in PEM form."""
    pid: int

    @classmethod
    def of(cls, host: str, port: int, certificate: str | None) -> Self:
        scheme, is_v6 = "https" if certificate else "http", ":" in host
        local = public = f"[{host}]" if is_v6 else host
        if ipaddress.ip_address(host).is_unspecified:
            local, public = "[::1]" if is_v6 else "127.0.0.1", socket.gethostname()
        return cls(f"{scheme}://{local}:{port}", f"{scheme}://{public}:{port}", certificate, os.getpid())


@contextmanager
def announced(data: Path, address: Address) -> Iterator[Address]:
    """The file stays locked meanwhile. One that a crash left behind is not, and so is never believed."""
    import asyncio  # Commands that only look for the service do without it.

    file = data / ADDRESS_FILE
    retry: asyncio.TimerHandle | None = None

    def announce(is_first_try: bool) -> None:
        nonlocal retry
        try:
            write_private(file, json.dumps(address._asdict()).encode())
            fcntl.flock(stack.enter_context(file.open("rb+")), fcntl.LOCK_EX)
            stack.callback(file.unlink, missing_ok=True)
        except Refusal as refusal:  # A full disk does not stop control.
            if is_first_try:
                log.error("Local commands cannot find the service for now: %s", refusal)
            retry = asyncio.get_running_loop().call_later(RETRY_S, announce, False)

    with ExitStack() as stack:
        announce(True)
        stack.callback(lambda: retry.cancel() if retry else None)
        yield address


def find_address(data: Path) -> Address | None:
    """None unless a service is running on this folder. Whoever has its port now must not get the token."""
    try:
        with (data / ADDRESS_FILE).open("rb") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Address(**json.load(stream))
    except FileNotFoundError:
        pass
    return None


def write_private(file: Path, content: bytes) -> None:
    """Whole or not at all, and for the owner's eyes only."""
    try:
        for folder in reversed(file.parents[:2]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as stream:
            try:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
                Path(stream.name).replace(file)
            finally:
                Path(stream.name).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{file} cannot be written: {error.strerror}") from None
