"""The options with which a client proves who it is, and checks the server. Read anew for each connection."""

import base64
import re
import ssl
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tagwright.drivers.nats.spec import CredentialsAuth, NatsSpec, PasswordAuth, TokenAuth
from tagwright.runtime.errors import Refusal
from tagwright.runtime.secrets import reveal


def sign_in_options(spec: NatsSpec, data_folder: Path) -> dict[str, Any]:
    match spec.auth:
        case PasswordAuth(username=username, password=password):
            return {"user": username, "password": reveal(password, data_folder)}
        case TokenAuth(token=token):
            return {"token": reveal(token, data_folder)}
        case CredentialsAuth(credentials=credentials):
            return _from_credentials(reveal(credentials, data_folder))
    return {}


def _from_credentials(text: str) -> dict[str, Any]:
    """nats-py reads these only with the nkeys package, and never returns from a file that lacks the JWT."""
    jwt, seed = re.search(r"\beyJ[\w-]+\.[\w-]+\.[\w-]+", text), re.search(r"\bSU[A-Z2-7]{56}\b", text)
    if jwt is None or seed is None:
        raise Refusal("the credentials must be the whole text of a .creds file, with a user's JWT and seed")
    # Two bytes say what kind of seed it is, and a checksum follows it.
    key = Ed25519PrivateKey.from_private_bytes(base64.b32decode(seed[0] + "======")[2:34])
    return {
        "user_jwt_cb": jwt[0].encode,
        "signature_cb": lambda nonce: base64.b64encode(key.sign(nonce.encode())),
    }


def tls_context(spec: NatsSpec, data_folder: Path) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=data_folder / spec.ca_file if spec.ca_file else None)
    except OSError as error:
        raise Refusal(f"the caFile {spec.ca_file} cannot be used: {error.strerror}") from None
    if spec.cert_file:
        key_file = data_folder / spec.key_file if spec.key_file else None
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(data_folder / spec.cert_file, key_file, password="")
        except OSError as error:
            cause = "they must be PEM, belong together and have no password"
            cause = cause if isinstance(error, ssl.SSLError) else str(error.strerror)
            raise Refusal(f"the certFile {spec.cert_file} and its key cannot be used: {cause}") from None
    return context
