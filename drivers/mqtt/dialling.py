"""Opening the socket to a broker, on the loop.

The library would do it in a thread, which no stop or deadline can interrupt.
"""

import asyncio
import os
import socket
import ssl
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tagwright.drivers.driver import Offline
from tagwright.drivers.mqtt.spec import MqttDevice
from tagwright.runtime.secrets import reveal


async def dial(spec: MqttDevice, data_folder: Path) -> socket.socket:
    context = await asyncio.to_thread(_tls_context, spec, data_folder) if spec.uses_tls else None
    host, port = spec.endpoint
    try:
        sock = await _connected(host, port)
    except UnicodeError:
        raise Offline(f"{host} is not a host name") from None
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise Offline(f"{host}:{port} cannot be reached: {cause}") from None
    try:
        return sock if context is None else await _secured(sock, context, host)
    except ssl.SSLCertVerificationError as error:
        raise Offline(
            f"the broker's certificate is not trusted: {error.verify_message.rstrip('.')}. It must name the "
            "host, and come from caCertificate or else from an authority that this system trusts"
        ) from None
    except OSError as error:
        cause = error.reason if isinstance(error, ssl.SSLError) else error.strerror
        raise Offline(f"the TLS handshake failed ({cause}): check that port {port} is for TLS") from None


async def _connected(host: str, port: int) -> socket.socket:
    loop, failure = asyncio.get_running_loop(), OSError()
    for family, kind, _, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        try:
            with socket.socket(family, kind) as sock:
                sock.setblocking(False)
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await loop.sock_connect(sock, address)
                return sock.dup()
        except OSError as error:
            failure = error
    raise failure


async def _secured(plain: socket.socket, context: ssl.SSLContext, host: str) -> ssl.SSLSocket:
    loop = asyncio.get_running_loop()
    with plain:
        sock = context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)
    try:
        while True:
            try:
                sock.do_handshake()
                return sock
            except ssl.SSLWantReadError:
                await _ready(sock, loop.add_reader, loop.remove_reader)
            except ssl.SSLWantWriteError:
                await _ready(sock, loop.add_writer, loop.remove_writer)
    except BaseException:
        sock.close()
        raise


async def _ready(sock: socket.socket, watch: Callable[..., Any], unwatch: Callable[..., Any]) -> None:
    ready = asyncio.Event()
    watch(sock, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(sock)


def _tls_context(spec: MqttDevice, data_folder: Path) -> ssl.SSLContext:
    if spec.ca_certificate is None:
        context = ssl.create_default_context()
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(cadata=reveal(spec.ca_certificate, data_folder))
        except (ssl.SSLError, TypeError, ValueError):
            raise Offline("caCertificate is not a certificate in PEM form") from None
    if spec.certificate is not None and spec.private_key is not None:
        # Never None, or OpenSSL would ask for the password on the terminal.
        password = reveal(spec.private_key_password, data_folder) if spec.private_key_password else ""
        chain = f"{reveal(spec.certificate, data_folder)}\n{reveal(spec.private_key, data_folder)}\n"
        try:
            with tempfile.NamedTemporaryFile(buffering=0) as file:  # ssl takes a key only from a file
                file.write(chain.encode())
                context.load_cert_chain(file.name, password=password)
        except ssl.SSLError:
            raise Offline(
                "certificate and privateKey are not a pair in PEM form, or privateKeyPassword is wrong"
            ) from None
        except OSError as error:
            raise Offline(f"the privateKey cannot be loaded: {error.strerror}") from None
    return context
