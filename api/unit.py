"""The systemd unit that runs a plant, and installing it."""

import os
import pwd
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tagwright.runtime.errors import Refusal

OWN_USER = "tagwright"

_UNIT = """\
[Unit]
Description=Tagwright
After=network.target
# A plant must never be left without its service because that failed too often.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={start}
ExecReload={reload}
User={user}
Restart=always
RestartSec=5
WatchdogSec=60
TimeoutStartSec=300
TimeoutStopSec=30
# Script workers must outlive SIGTERM, since shutdown chains may need them.
KillMode=mixed
SyslogIdentifier={name}

# It can write to its data folder and to serial ports, and to nothing else.
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths={data}
UMask=0077
SupplementaryGroups=dialout
DevicePolicy=closed
DeviceAllow=char-tty* rw
CapabilityBoundingSet={capabilities}
AmbientCapabilities={capabilities}
NoNewPrivileges=yes
LockPersonality=yes
PrivateTmp={private_tmp}
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""


def default_user() -> str:
    """Whoever asks, since they own the plant and can then use the commands. Never root."""
    user = os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    return OWN_USER if user == "root" else user


def _word(text: str) -> str:
    if not text.isprintable():
        raise Refusal(f"{text!r} has a character that a unit file cannot hold")
    text = text.replace("%", "%%")
    plain = not any(character in text for character in " \"'\\;")
    return text if plain else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _command(*arguments: object) -> str:
    words = (_word(str(argument)).replace("$", "$$") for argument in ("-m", "tagwright.api", *arguments))
    return " ".join([_word(sys.executable), *words])


@dataclass(frozen=True)
class Unit:
    name: str
    plant: Path | None
    data: Path
    listen: str
    user: str
    more_options: Sequence[object] = ()

    def text(self) -> str:
        port = self.listen.rpartition(":")[2]
        if not port.isdecimal():
            raise Refusal(f'--listen takes HOST:PORT, such as 127.0.0.1:8470, not "{self.listen}"')
        plant = [self.plant] if self.plant else []
        needed = (self.data, Path(sys.prefix), *plant)
        return _UNIT.format(
            name=_word(self.name),
            start=_command("run", *plant, "--data", self.data, "--listen", self.listen, *self.more_options),
            reload=_command("reload", "--data", self.data),
            user=_word(self.user),
            data=_word(str(self.data)),
            capabilities="CAP_NET_BIND_SERVICE" if int(port) < 1024 else "",
            private_tmp="no" if any(path.is_relative_to("/tmp") for path in needed) else "yes",
        )

    def install(self, folder: Path) -> Path:
        """Write the unit, give the user the data folder, and start the service now and at every boot."""
        file, text = folder / f"{self.name}.service", self.text()
        if self.data.is_dir() and not (self.data / "store").is_dir() and _has_strangers(self.data):
            # All of it would be given to the service's user.
            raise Refusal(f"{self.data} holds other files: give the service a data folder of its own")
        try:
            file.write_text(text, encoding="utf-8")
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"{error.filename} cannot be written: {error.strerror}. Use sudo.") from None
        if self.user == OWN_USER and not any(entry.pw_name == OWN_USER for entry in pwd.getpwall()):
            _run("useradd", "--system", "--no-create-home", "--shell", "/usr/sbin/nologin", OWN_USER)
        _run("chown", "--recursive", "--", f"{self.user}:", str(self.data))
        _run("systemctl", "daemon-reload")
        _run("systemctl", "enable", file.name)
        _run("systemctl", "restart", file.name)
        return file


def _has_strangers(data: Path) -> bool:
    """Before the first start, a data folder can have only secrets, keys and certificates."""
    return any(
        entry.name not in ("secrets", "opcua", "mesh", "tls") and entry.suffix != ".key"
        for entry in data.iterdir()
    )


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Refusal(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        raise Refusal(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
