"""aiosmtpd on loopback, on the test's own loop."""

import asyncio
import email
import email.policy
import ssl

from aiosmtpd.smtp import SMTP, AuthResult

from support import eventually


class MailServer:
    """`answers` maps a mailbox, or a subject, to the line with which it is refused."""

    def __init__(self, identity=None, *, implicit=False, password=None):
        self.port = 0
        self.mails, self.logins, self.answers = [], [], {}
        self._password, self._implicit, self._tls = password, implicit, None
        if identity is not None:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(identity.certificate_file, identity.key_file)

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(
            self._session, "127.0.0.1", self.port, ssl=self._tls if self._implicit else None
        )
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def _session(self):
        return SMTP(
            self,
            hostname="mail.test",
            tls_context=None if self._implicit else self._tls,
            authenticator=self._check_login,
            auth_require_tls=False,
        )

    def _check_login(self, server, session, envelope, mechanism, login):
        self.logins.append(server.transport.get_extra_info("ssl_object") is not None)
        return AuthResult(success=login.password.decode() == self._password, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.answers:
            envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.envelope = envelope.rcpt_tos
        if mail["Subject"] not in self.answers:
            self.mails.append(mail)
        return self.answers.get(mail["Subject"], "250 OK")

    async def gets(self, count):
        await eventually(lambda: len(self.mails) >= count)
        return self.mails
