"""TLS for the API: always beyond loopback, with a self-signed certificate unless one is given."""

import hashlib
import ipaddress
import logging
import re
import socket
import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tagwright.api.data_folder import write_private
from tagwright.runtime.errors import Refusal

log = logging.getLogger(__name__)

OWN_CERTIFICATE, OWN_KEY = "tls/certificate.pem", "tls/key.pem"
# Fixed dates, because a box without a battery may believe that it is 1970 at its first start.
VALID_YEARS = (2000, 2100)


class Secured(NamedTuple):
    context: ssl.SSLContext
    certificate: str


class Tls(NamedTuple):
    on_loopback: bool = False
    certificate: Path | None = None
    key: Path | None = None

    def secure(self, host: str, data: Path) -> Secured | None:
        """None for plain HTTP."""
        if self.certificate is not None:
            return _load(self.certificate, self.key or self.certificate)
        if self.key is not None:
            raise Refusal("--tls-key needs --tls-cert")
        if ipaddress.ip_address(host).is_loopback and not self.on_loopback:
            return None
        certificate, key = data / OWN_CERTIFICATE, data / OWN_KEY
        if not certificate.exists():
            _make_certificate(host, certificate, key)
        secured = _load(certificate, key)
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(secured.certificate)).digest().hex(":").upper()
        log.info(
            "Browsers will ask whether to trust %s. Its SHA-256 fingerprint is %s", certificate, fingerprint
        )
        return secured


def _load(certificate: Path, key: Path) -> Secured:
    def refuse_password() -> str:
        raise Refusal(f"{key} has a password, which a service cannot type: save the key without one")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        text = certificate.read_text("latin-1")
        key.read_bytes()  # OpenSSL's error would not name the file.
        context.load_cert_chain(certificate, key, refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise Refusal(f"{key} is not the key of {certificate}") from None
        raise Refusal(f"{certificate} must hold a certificate, and {key} its key, both in PEM form") from None
    except OSError as error:
        raise Refusal(f"{error.filename} cannot be read: {error.strerror}") from None
    return Secured(context, re.findall(f"(?s){ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", text)[0])


def _make_certificate(host: str, certificate_file: Path, key_file: Path) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    key, machine = ec.generate_private_key(ec.SECP256R1()), socket.gethostname().encode("idna").decode()
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Tagwright on {machine}"[:64])])
    addresses = [ipaddress.ip_address(each) for each in dict.fromkeys((host, "127.0.0.1", "::1"))]
    names: list[x509.GeneralName] = [
        x509.DNSName(name) for name in (machine, f"{machine}.local", "localhost")
    ]
    names += [x509.IPAddress(address) for address in addresses if not address.is_unspecified]
    first, last = (datetime(year, 1, 1, tzinfo=UTC) for year in VALID_YEARS)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), first, last)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        # Trusting it must not mean trusting whatever its key might sign.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    write_private(key_file, key.private_bytes(pem, form, serialization.NoEncryption()))
    write_private(certificate_file, certificate.public_bytes(pem))
