"""An MQTT message in, N rules, an MQTT message out, timed from outside: `python -m bench.relay [N...]`.

Each rule tests the value and stores it, and the last one also publishes it.
"""

import asyncio
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import quantiles
from time import perf_counter
from typing import Any

import aiomqtt

from bench import machine, programs
from bench.fanout.sides import install_node_red
from bench.fanout.workload import INPUT, Case

WARM_UP_S, TIMED_S, PAUSE_S = 3, 6, 0.005
ANSWERS = {
    "write": {"kind": "write", "path": "Answer", "value": "{{ value }}"},
    "mqttPublish": {"kind": "mqttPublish", "device": "broker", "topic": "out", "payload": "{{ value }}"},
}


def plant(rules: int, port: int, answer: str = "write") -> dict[str, Any]:
    made = Case("rule", rules).plant()
    made["devices"] = [{"name": "broker", "kind": "mqtt", "host": "127.0.0.1", "port": port}]
    made["tags"][0] = {"path": INPUT, "device": "broker", "address": "in", "type": "int"}
    made["tags"].append({"path": "Answer", "device": "broker", "address": "unused", "type": "int"})
    made["tags"][-1] |= {"writable": True, "writeAddress": "out"}
    made["workflows"][-1]["steps"].append(ANSWERS[answer])
    made["workflows"][-1]["triggers"][0]["whenBusy"] = "queue"
    return made


def flow(rules: int, port: int) -> list[dict[str, Any]]:
    client = {"broker": "broker", "qos": "1"}
    nodes: list[dict[str, Any]] = [
        {"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": port, "protocolVersion": "5"},
        {"id": "in", "type": "mqtt in", "topic": "in", "datatype": "json", "inputs": 0, **client},
        {"id": "out", "type": "mqtt out", "topic": "out", **client},
    ]
    nodes[1]["wires"] = [[f"test{rule}" for rule in range(rules)]]
    for rule in range(rules):
        test = {"property": "payload", "propertyType": "msg", "rules": [{"t": "gt", "v": "0", "vt": "num"}]}
        store = {"rules": [{"t": "set", "p": f"out{rule}", "pt": "global", "to": "payload", "tot": "msg"}]}
        nodes += [
            {"id": f"test{rule}", "type": "switch", "outputs": 1, "wires": [[f"store{rule}"]], **test},
            {"id": f"store{rule}", "type": "change", "wires": [["out"] * (rule == rules - 1)], **store},
        ]
    return nodes


async def round_trips_ms(port: int) -> list[float]:
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", port, socket_options=no_delay) as client:
        await client.subscribe("out")
        await asyncio.sleep(2)  # for the other side to subscribe
        took_ms, value, timed_from = [], 0, perf_counter() + WARM_UP_S
        while (began := perf_counter()) < timed_from + TIMED_S:
            # At QoS 1, Node-RED's answer would wait 40 ms in TCP behind its acknowledgement.
            await client.publish("in", value := value + 1, qos=0)
            answer = await asyncio.wait_for(anext(client.messages), 10)
            if answer.payload != str(value).encode():
                raise SystemExit(f"The answer to {value} was {answer.payload!r}.")
            if began >= timed_from:
                took_ms.append((perf_counter() - began) * 1000)
            await asyncio.sleep(PAUSE_S)
        return took_ms


def measure(start: Callable[[Path], AbstractContextManager[object]], port: int) -> tuple[float, float]:
    with machine.scratch_folder(machine.OUT) as folder, start(folder):
        percentiles = quantiles(asyncio.run(round_trips_ms(port)), n=100, method="inclusive")
    return percentiles[49], percentiles[98]


def main(sizes: list[int]) -> None:
    if install_node_red() is None:
        raise SystemExit("This needs npm, to install Node-RED.")
    with machine.scratch_folder(machine.OUT) as folder, programs.mosquitto(folder) as port:
        for rules in sizes:
            theirs = {
                name: measure(partial(programs.node_red, flow(rules, port), sync=sync), port)
                for name, sync in (("Node-RED", False), ("Node-RED sync", True))
            }
            ours = {
                f"Tagwright, {answer}": measure(partial(programs.tagwright, plant(rules, port, answer)), port)
                for answer in ANSWERS
            }
            best_p50, best_p99 = (min(each) for each in zip(*theirs.values(), strict=True))
            print(f"N = {rules:,}")
            for name, (p50, p99) in (theirs | ours).items():
                print(f"  {name:23} p50 {p50:6.2f} ms ({p50 / best_p50:.2f})", end="")
                print(f"  p99 {p99:6.2f} ms ({p99 / best_p99:.2f})", flush=True)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [1, 100, 1000, 10_000])
