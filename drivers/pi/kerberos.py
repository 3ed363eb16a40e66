"""Signing in with Kerberos. It never falls back to NTLM."""

import asyncio
import base64
import threading
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

import httpx

from tagwright.drivers.driver import Offline
from tagwright.drivers.pi.errors import UNAUTHORIZED, Trouble
from tagwright.drivers.pi.spec import KerberosAuth
from tagwright.runtime.secrets import reveal


class Negotiate(httpx.Auth):
    """Sends a new authenticator with each request, from a ticket that is kept until it runs out."""

    def __init__(self, auth: KerberosAuth, host: str, data_folder: Path) -> None:
        try:
            import spnego
        except ImportError:
            raise Offline("Kerberos is not installed: run pip install 'tagwright[kerberos]'") from None
        self._spnego: Any = spnego
        self._credential: Any = auth.username
        if auth.keytab is not None:
            self._credential = spnego.KerberosKeytab(str(data_folder / auth.keytab), auth.username)
        elif auth.password is not None:
            self._credential = spnego.Password(auth.username or "", reveal(auth.password, data_folder))
        self._host = auth.service_host or host
        self._context: Any = None
        self._lock = threading.Lock()

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        token = await asyncio.to_thread(self._token)  # It may have to ask the domain controller.
        request.headers["Authorization"] = f"Negotiate {base64.b64encode(token).decode()}"
        if (yield request).status_code == UNAUTHORIZED:
            self._context = None

    def _token(self) -> bytes:
        with self._lock:
            if (context := self._context) is not None:
                try:
                    return bytes(context.new_context().step())
                except self._spnego.exceptions.SpnegoError:
                    self._context = None
            try:
                context = self._spnego.client(
                    self._credential, hostname=self._host, service="HTTP", protocol="kerberos"
                )
                token = bytes(context.step())
            except Exception as error:  # The libraries below it each have errors of their own.
                message = f"Kerberos gave no ticket for HTTP/{self._host}: {error}"
                raise Trouble(message, UNAUTHORIZED, sent=False) from None
            self._context = context
            return token
