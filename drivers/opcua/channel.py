"""One socket and secure channel, on asyncua's client with none of its background tasks.

Its reconnecting keeps old namespace indexes, its health probe takes one slow reply for a lost connection,
and its publish loop hides failures. So `Client.connect` is never called, only the steps inside it.
"""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from asyncua.client.client import Client
from asyncua.client.ua_client import UaClientState
from asyncua.common.utils import Buffer
from cryptography.exceptions import InvalidSignature

from tagwright.drivers.driver import Offline
from tagwright.drivers.opcua.decoding import MALFORMED
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.status import describe_status, status_name

SESSION_TIMEOUT_S = 30
CHANNEL_LIFETIME_S = 3600
MAX_MESSAGE_BYTES = 64 << 20
MIN_CHUNK_BYTES = 8192

# Its errors are raised to us as well, once per attempt, and its debug lines hold passwords.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

# For encrypting a password or signing as a user, from the least to the most preferred.
_TOKEN_POLICIES = (
    "None", "Basic128Rsa15", "Basic256", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss",
)  # fmt: skip


def policy_name(uri: str | None) -> str:
    return (uri or "").rpartition("#")[2]


class Rejected(Offline):
    """The server answered a request, or ended the connection, with a status code."""

    def __init__(self, code: int) -> None:
        super().__init__(f"the server answered {describe_status(code)}")
        self.code = code
        self.name = status_name(code)


class Channel(Client):
    def __init__(self, url: str, timeout_s: float) -> None:
        super().__init__(url, timeout_s)
        self.timeout_s = timeout_s
        self.name = self.description = "Tagwright"
        self.application_uri = self.product_uri = "urn:tagwright"
        self.max_messagesize = MAX_MESSAGE_BYTES
        self.max_chunkcount = MAX_MESSAGE_BYTES // MIN_CHUNK_BYTES
        self.session_timeout = SESSION_TIMEOUT_S * 1000
        self.secure_channel_timeout = CHANNEL_LIFETIME_S * 1000

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    @property
    def _transport(self) -> asyncio.Transport | None:
        return self.uaclient.protocol.transport if self.uaclient.protocol else None

    @contextmanager
    def failures_as_offline(self) -> Iterator[None]:
        where = self.server_url.netloc
        try:
            yield
        except ua.UaStatusCodeError as error:
            raise Rejected(error.code) from None
        except TimeoutError:
            raise Offline(f"{where} did not answer within {self.timeout_s * 1000:.0f} ms") from None
        except OSError as error:
            if error.errno is None:
                raise Offline(f"{where} closed the connection") from None
            cause = os.strerror(error.errno) if error.errno > 0 else error.strerror
            raise Offline(f"cannot reach {where}: {cause}") from None
        except InvalidSignature:
            raise Offline(f"{where} does not hold the key of the certificate that it shows") from None
        except MALFORMED as error:
            raise Offline(
                f"the answer of {where} cannot be used: {str(error) or type(error).__name__}"
            ) from None

    async def open(self) -> None:
        await self.connect_socket()
        protocol = self.uaclient.protocol
        if not protocol or not self.is_open:  # asyncua would wait for an answer on the closed socket
            raise ConnectionError
        await self.send_hello()
        # asyncua applies the server's limits on requests to its answers, and hangs up on a larger one.
        limits = protocol._connection._limits
        limits.max_message_size, limits.max_chunk_count = self.max_messagesize, self.max_chunkcount
        await self.open_secure_channel()

    async def send(self, request: object, timeout_s: float) -> Buffer:
        """For answers that are decoded here."""
        if self.uaclient.protocol is None:
            raise ConnectionError
        return await self.uaclient.protocol.send_request(request, timeout_s)

    async def shut(self) -> None:
        """Never waits: closing a socket politely would, for as long as the other side reads nothing."""
        transport = self._transport
        try:
            if self.is_open and self.state in (UaClientState.CHANNEL_OPEN, UaClientState.CONNECTED):
                await self.close_secure_channel()
        finally:
            if transport:
                transport.abort()
            self.disconnect_socket()

    def server_policy(self, token_type: ua.UserTokenType) -> ua.UserTokenPolicy:
        """The safest way to sign in that the server offers. asyncua would take the first."""
        offered = [
            replace(policy, SecurityPolicyUri=policy.SecurityPolicyUri or self.security_policy.URI)
            for policy in self._policy_ids
        ]
        usable = [each for each in offered if policy_name(each.SecurityPolicyUri) in _TOKEN_POLICIES]
        if matching := [policy for policy in usable if policy.TokenType == token_type]:
            return max(matching, key=lambda each: _TOKEN_POLICIES.index(policy_name(each.SecurityPolicyUri)))
        ways = {
            ua.UserTokenType.Anonymous: "no auth",
            ua.UserTokenType.UserName: "auth of kind user",
            ua.UserTokenType.Certificate: "auth of kind certificate",
        }
        taken = " or ".join(
            way for kind, way in ways.items() if any(each.TokenType == kind for each in usable)
        )
        raise Offline(
            f"the server does not take a sign-in with {ways[token_type]}; it takes {taken or 'none known'}"
        )
