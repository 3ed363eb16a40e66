"""Names and addresses of hosts, as people type them."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator

from tagwright.runtime.model import Name


def check_host(host: str) -> str:
    # The system reads 10.0.4.010 as octal, and 10.0.4 as 10.0.0.4: either would reach another machine.
    if re.fullmatch(r"[0-9.]+", host) and not re.fullmatch(r"((0|[1-9][0-9]*)\.){3}(0|[1-9][0-9]*)", host):
        raise ValueError(f"{host} could reach another machine: write four numbers with no leading zeros")
    return host


def is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _alone(host: str) -> str:
    if host.count(":") == 1 or set(host) & set("/@[ "):
        port = re.search(r"[^:]:([0-9]{1,5})/?$", host)
        advice = f", and the port as port: {port[1]}" if port else ""
        raise ValueError(f"write only the name or IP address here{advice}")
    return check_host(host)


HostName = Annotated[Name, AfterValidator(_alone)]
