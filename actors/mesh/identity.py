"""This appliance's key pair. It is a file and not a row, so that a command can read it beside the service."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tagwright.runtime.errors import Refusal
from tagwright.runtime.files import sync

IDENTITY_FILE = "identity.key"


class Identity:
    def __init__(self, private: Ed25519PrivateKey) -> None:
        self.key = private.public_key().public_bytes_raw()
        self.sign = private.sign

    @staticmethod
    def is_signed_by(key: bytes, signature: bytes, data: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(key).verify(signature, data)
        except InvalidSignature:
            return False
        return True


def load_identity(data_folder: Path) -> Identity:
    """Makes it if there is none. A damaged one is never replaced, since that would undo every pairing."""
    file = data_folder / IDENTITY_FILE
    try:
        if not file.exists():
            _create(file)
        private = serialization.load_pem_private_key(file.read_bytes(), None)
    except OSError as error:
        raise Refusal(f"{file} cannot be read or made: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        raise Refusal(f"{file} is damaged: restore it from a backup, or delete it and pair again")
    return Identity(private)


def _create(file: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.") as stream:
        if os.geteuid() == 0:  # Made with sudo, it must still be the service's to read.
            owner = file.parent.stat()
            os.fchown(stream.fileno(), owner.st_uid, owner.st_gid)
        stream.write(pem)
        stream.flush()
        os.fsync(stream.fileno())
        # A link never replaces, so two who make the key at once both end up with the same one.
        with suppress(FileExistsError):
            os.link(stream.name, file)
    sync(file.parent)
