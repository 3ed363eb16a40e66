"""Modbus references that lost their leading zeros, because a spreadsheet took them for numbers."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from tagwright.actors.plant.problems import Origin, Problem

_DIGITS = re.compile(r"[0-9]{1,6}")


def restore_coils(
    tags: Mapping[Origin, dict[str, Any]], not_modbus: Collection[str], trusted: bool, problems: list[Problem]
) -> int:
    """Turn 17 back into 00017 where the device's other rows show that it is one. Gives how many were."""
    by_device: dict[str, list[tuple[Origin, dict[str, Any]]]] = defaultdict(list)
    for origin, tag in tags.items():
        if "device" in tag and tag["device"] not in not_modbus and _DIGITS.fullmatch(tag.get("address", "")):
            by_device[tag["device"]].append((origin, tag))

    restored = 0
    for rows in by_device.values():
        widths = {len(tag["address"]) for _, tag in rows}
        has_offsets = any(
            not int(tag["address"]) or (len(tag["address"]) < 5 and not _is_bit(tag)) for _, tag in rows
        )
        has_whole_coils = any(re.fullmatch("0[0-9]{4,5}", tag["address"]) for _, tag in rows)
        for origin, tag in rows:
            address, number = tag["address"], int(tag["address"])
            if not _is_bit(tag) or not number:
                continue
            if len(address) < 5 and (trusted or (max(widths) >= 5 and not has_offsets)):
                tag["address"], restored = f"{number:05}", restored + 1
            elif len(address) < 5:
                message = (
                    f'"{address}" may be the coil {number:05} without its zeros, or count from 0. Write '
                    f"coil:{number - 1} for the first and coil:{number} for the second, or pass "
                    "--coil-numbers if all such rows are coils counted from 1"
                )
                problems.append(Problem(message, "address", origin))
            elif len(address) == 5 and number > 10_000 and 6 in widths and not has_whole_coils:
                message = (
                    f'among six-digit addresses, "{address}" may be the coil 0{address} without its zero. '
                    f"Write coil:{number - 1} if so, and else the discrete input with six digits"
                )
                problems.append(Problem(message, "address", origin))
    return restored


def _is_bit(tag: dict[str, Any]) -> bool:
    return tag.get("type") == "bool" and "bit" not in tag
