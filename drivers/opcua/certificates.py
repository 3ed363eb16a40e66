"""This appliance's certificate, and the servers' certificates that it trusts. All are under `opcua/`."""

import logging
import os
import socket
import tempfile
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tagwright.drivers.driver import Offline

# Fixed dates, because either side's clock may be far off. Older PLCs cannot read years after 2049.
VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(2049, 12, 31, tzinfo=UTC)
MAX_REJECTED = 100
DER = serialization.Encoding.DER

_log = logging.getLogger(__name__)
_making = threading.Lock()


@dataclass(frozen=True)
class Identity:
    certificate: x509.Certificate
    key: rsa.RSAPrivateKey

    @property
    def application_uri(self) -> str | None:
        uris = _alternative_names(self.certificate, x509.UniformResourceIdentifier)
        return uris[0] if uris else None


def load_certificate(content: bytes) -> x509.Certificate:
    if b"-----BEGIN" in content:
        return x509.load_pem_x509_certificate(content)
    # A server may append the certificates of its issuers. Bytes 2 and 3 give the length of the first.
    return x509.load_der_x509_certificate(content[: 4 + int.from_bytes(content[2:4])])


def load_identity(certificate: bytes, key: bytes, password: str | None, what: str) -> Identity:
    try:
        loaded = load_certificate(certificate)
    except ValueError:
        raise Offline(f"{what} cannot be read as a certificate") from None
    try:
        private = serialization.load_pem_private_key(key, password.encode() if password else None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Offline(f"the key of {what} is not in PEM form, or its password is wrong") from None
    if not isinstance(private, rsa.RSAPrivateKey) or private.public_key() != loaded.public_key():
        raise Offline(f"the key that was given is not the RSA key of {what}")
    return Identity(loaded, private)


def make_identity(application_uri: str, host_name: str) -> Identity:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"Tagwright@{host_name}"[:64])])
    usage = x509.KeyUsage(
        digital_signature=True, content_commitment=True, key_encipherment=True, data_encipherment=True,
        key_cert_sign=True, key_agreement=False, crl_sign=False, encipher_only=False, decipher_only=False,
    )  # fmt: skip
    names = [x509.UniformResourceIdentifier(application_uri), x509.DNSName(host_name)]
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return Identity(certificate, key)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


class CertificateFolder:
    """Its methods block, so they are called in a thread."""

    def __init__(self, data_folder: Path) -> None:
        folder = data_folder.absolute() / "opcua"
        self.own_certificate = folder / "own" / "certificate.der"
        self.own_key = folder / "own" / "key.pem"
        self.trusted = folder / "trusted"
        self.rejected = folder / "rejected"

    def own_identity(self) -> Identity:
        """Made once and never replaced, since every server would have to be told to trust it again."""
        with _making:
            if not self.own_certificate.exists():
                host_name = socket.gethostname().encode("idna").decode()
                made = make_identity(f"urn:{host_name}:tagwright:{uuid4()}", host_name)
                pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
                _save(self.own_key, made.key.private_bytes(pem, form, serialization.NoEncryption()))
                _save(self.own_certificate, made.certificate.public_bytes(DER))
                return made
        what = str(self.own_certificate)
        identity = load_identity(self.own_certificate.read_bytes(), self.own_key.read_bytes(), None, what)
        if not identity.application_uri:
            raise Offline(f"{what} has no URI among its alternative names; have it issued with one")
        return identity

    def check_server(self, certificate: x509.Certificate, pinned: str | None, host: str, now: float) -> None:
        """One that is pinned or listed is trusted whatever its dates, since its key is known."""
        found = fingerprint(certificate)
        if pinned:
            if found != pinned:
                raise Offline(
                    f"the server's certificate has changed, or this is another server."
                    f" If the change is expected, set serverFingerprint: {found}"
                )
            return
        listed = self._listed()
        if certificate in listed:
            return
        if any(_issued(authority, certificate) for authority in listed):
            return _check_issued(certificate, host, datetime.fromtimestamp(now, UTC))
        file = self.rejected / f"{found[:16]}.der"
        if not file.exists():
            _save(file, certificate.public_bytes(DER))
            for old in sorted(self.rejected.iterdir(), key=os.path.getmtime)[:-MAX_REJECTED]:
                old.unlink()
        changed = any(known.subject == certificate.subject for known in listed)
        raise Offline(
            f"the server's certificate {'has changed and ' * changed}is not trusted. If it is the right one"
            f" ({certificate.subject.rfc4514_string()}, SHA-1 thumbprint"
            f" {certificate.fingerprint(hashes.SHA1()).hex()}), set serverFingerprint: {found}"
            f" or move {file} to {self.trusted}"
        )

    def _listed(self) -> list[x509.Certificate]:
        self.trusted.mkdir(parents=True, exist_ok=True)
        listed = []
        for file in self.trusted.iterdir():
            if file.suffix.lower() in (".der", ".pem", ".crt", ".cer") and not file.name.startswith("."):
                try:
                    listed.append(load_certificate(file.read_bytes()))
                except ValueError:
                    _log.warning("%s is not a certificate, and is left out", file)
        return listed


def _alternative_names(certificate: x509.Certificate, *kinds: type[x509.GeneralName]) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    return [str(name.value) for name in names if isinstance(name, kinds)]


def _issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
        is_authority = authority.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.ExtensionNotFound):
        return False
    # Many servers mark their own certificate as an authority. Trusting one must not trust what it signs.
    return is_authority and not _alternative_names(authority, x509.UniformResourceIdentifier)


def _check_issued(certificate: x509.Certificate, host: str, now: datetime) -> None:
    """An authority vouches for many servers, so this must be the one that was dialled, and in date."""
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start <= now <= end:
        raise Offline(
            f"the server's certificate is valid from {start:%Y-%m-%d} to {end:%Y-%m-%d}, and today is"
            f" {now:%Y-%m-%d}: renew it, or correct this computer's clock"
        )
    hosts = _alternative_names(certificate, x509.DNSName, x509.IPAddress)
    if host not in map(str.lower, hosts):
        raise Offline(
            f"the server's certificate is for {', '.join(hosts) or 'no host'}, not for {host}: use that"
            f" in the url, or set serverFingerprint: {fingerprint(certificate)}"
        )


def _save(file: Path, content: bytes) -> None:
    """Whole or not at all, and readable only by its owner."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as temporary:
        temporary.write(content)
        temporary.flush()
        os.fsync(temporary.fileno())
    Path(temporary.name).replace(file)
