"""From a url to a signed-in session, with exactly the security that was asked for."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from asyncua.crypto import security_policies
from cryptography import x509

from tagwright.drivers.driver import Host, Offline
from tagwright.drivers.opcua.certificates import (
    DER,
    CertificateFolder,
    Identity,
    load_certificate,
    load_identity,
)
from tagwright.drivers.opcua.channel import Channel, Rejected, policy_name
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.spec import CertificateAuth, OpcUaDevice, UserAuth
from tagwright.runtime.secrets import reveal

T = TypeVar("T")

REJECTED_SIGN_IN_PAUSE_S = 300  # servers lock an account after a few wrong tries
_MODES = {
    "none": ua.MessageSecurityMode.None_,
    "sign": ua.MessageSecurityMode.Sign,
    "signAndEncrypt": ua.MessageSecurityMode.SignAndEncrypt,
}
_CERTIFICATE_FAULTS = ("BadCertificate", "BadSecurityChecksFailed")
_SIGN_IN_FAULTS = ("BadUserAccessDenied", "BadIdentityToken", "BadUserSignatureInvalid")


class Handshake:
    def __init__(self, spec: OpcUaDevice, host: Host, channel: Channel) -> None:
        self._spec = spec
        self._host = host
        self._channel = channel
        self._folder = CertificateFolder(host.data_folder)
        self._own: Identity | None = None
        self._credentials: dict[str, Any] = {}

    async def run(self) -> None:
        channel = self._channel
        await self._load_credentials()
        if self._spec.security != "none":
            # Made before anything can fail, so that it can be given to the server's administrator at once.
            self._own = await self._in_thread(self._folder.own_identity)
        with channel.failures_as_offline():
            await channel.open()
            endpoint = self._choose(await channel.get_endpoints())
        if self._own:
            await self._secure(endpoint, self._own)
        try:
            with channel.failures_as_offline():
                if self._own:
                    await channel.open()
                await channel.create_session()
        except Offline as failure:
            raise self._with_certificate_advice(failure) from None
        # Without security, some servers show their certificate only in the list of endpoints.
        policy = channel.security_policy
        policy.peer_certificate = policy.peer_certificate or endpoint.ServerCertificate
        await self._protect_password()
        try:
            await self.sign_in()
        except Rejected as rejected:
            is_users_certificate = "certificate" in self._credentials and rejected.name.startswith(
                _CERTIFICATE_FAULTS
            )
            if not rejected.name.startswith(_SIGN_IN_FAULTS) and not is_users_certificate:
                raise self._with_certificate_advice(rejected) from None
            raise Offline(
                f"the sign-in was refused, so check auth: {rejected}", retry_after_s=REJECTED_SIGN_IN_PAUSE_S
            ) from None

    async def sign_in(self) -> None:
        with self._channel.failures_as_offline():
            await self._channel.activate_session(**self._credentials)

    async def _load_credentials(self) -> None:
        auth, folder = self._spec.auth, self._host.data_folder
        if isinstance(auth, UserAuth):
            self._credentials = {"username": auth.username, "password": reveal(auth.password, folder)}
        elif isinstance(auth, CertificateAuth):
            certificate, key = reveal(auth.certificate, folder), reveal(auth.private_key, folder)
            password = reveal(auth.private_key_password, folder) if auth.private_key_password else None
            user = await self._in_thread(
                load_identity, certificate.encode(), key.encode(), password, "auth.certificate"
            )
            self._channel.user_private_key = user.key
            self._credentials = {"certificate": user.certificate}

    def _choose(self, endpoints: list[ua.EndpointDescription]) -> ua.EndpointDescription:
        def settings(mode: str, policy: str) -> str:
            return f"security: {mode}" + f" with securityPolicy: {policy.replace('_', '')}" * (mode != "none")

        names = {mode: name for name, mode in _MODES.items()}
        offered = {
            settings(names[endpoint.SecurityMode], policy_name(endpoint.SecurityPolicyUri)): endpoint
            for endpoint in endpoints
            if endpoint.SecurityMode in names and (endpoint.EndpointUrl or "").startswith("opc.tcp")
        }
        wanted = settings(self._spec.security, self._spec.security_policy)
        if wanted not in offered:
            raise Offline(f"the server does not offer {wanted}. It offers {'; '.join(offered) or 'nothing'}")
        return offered[wanted]

    async def _secure(self, endpoint: ua.EndpointDescription, own: Identity) -> None:
        """The endpoint's own url is not used: it often names a host that only the server can resolve."""
        await self._channel.shut()
        server = await self._trusted(endpoint.ServerCertificate)
        policy = getattr(security_policies, f"SecurityPolicy{self._spec.security_policy}")
        with self._channel.failures_as_offline():
            self._channel.security_policy = policy(server, own.certificate, own.key, endpoint.SecurityMode)
        self._channel.uaclient.set_security(self._channel.security_policy)
        self._channel.application_uri = own.application_uri or ""

    async def _trusted(self, shown: bytes | None) -> x509.Certificate:
        pinned, host = self._spec.server_fingerprint, self._channel.server_url.hostname
        try:
            certificate = load_certificate(shown or b"")
            await self._in_thread(
                self._folder.check_server, certificate, pinned, host, self._host.clock.now()
            )
        except ValueError as error:  # names and extensions are parsed only when they are looked at
            raise Offline(f"the server shows no certificate that can be read: {error}") from None
        return certificate

    async def _protect_password(self) -> None:
        spec, policy = self._spec, self._channel.security_policy
        if not isinstance(spec.auth, UserAuth) or spec.security == "signAndEncrypt":
            return
        token = self._channel.server_policy(ua.UserTokenType.UserName)
        is_plain = policy_name(token.SecurityPolicyUri) == "None"
        if is_plain and not spec.auth.allow_plain_password:
            raise Offline(
                "the password would cross the network as plain text: set security: signAndEncrypt,"
                " or allowPlainPassword: true under auth"
            )
        # Encrypting a password for an unknown certificate would hand it to whoever answered.
        if not is_plain and not self._own and (spec.server_fingerprint or not spec.auth.allow_plain_password):
            policy.peer_certificate = (await self._trusted(policy.peer_certificate)).public_bytes(DER)

    def _with_certificate_advice(self, failure: Offline) -> Offline:
        name = failure.name if isinstance(failure, Rejected) else ""
        if not self._own:
            return failure
        file, certificate = self._folder.own_certificate, self._own.certificate
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        is_in_date = start.timestamp() <= self._host.clock.now() <= end.timestamp()
        # Servers often keep the cause to themselves, and answer BadSecurityChecksFailed or just hang up.
        if name and not name.startswith(_CERTIFICATE_FAULTS):
            return failure
        if name == "BadCertificateUriInvalid":
            advice = (
                f"have the server accept the application URI {self._own.application_uri}, which is in {file}"
            )
        elif name == "BadCertificateTimeInvalid" or not is_in_date:
            advice = (
                f"{file} is valid from {start:%Y-%m-%d} to {end:%Y-%m-%d}, so correct the server's clock,"
                " or delete that file to have a new one made"
            )
        else:
            advice = f"make sure that the server trusts this appliance's certificate, {file}"
        return Offline(f"{failure}: {advice}")

    async def _in_thread(self, work: Callable[..., T], *args: Any) -> T:
        try:
            return await asyncio.to_thread(work, *args)
        except OSError as error:
            raise Offline(
                f"cannot use {error.filename or 'the certificate files'}: {error.strerror}"
            ) from None
