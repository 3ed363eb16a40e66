"""Whatever is done to a good plant file, it loads or is refused. `FUZZ_ROUNDS=20000` looks further."""

import json
import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest
import yaml

from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.problems import Invalid

ROOT = Path(__file__).parents[3]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
STALL_CPU_S = 10
PLANTS = [
    *sorted(ROOT.glob("examples/*/plant.yaml")),
    ROOT / "api/demo.yaml",
    ROOT / "tests/support/every_section.yaml",
]

PIECES = [
    *"\0\t\n\r:-?,[]{}#&*!|>'\"%@`\\<²٣\ufeff\u2028\x85",
    *("<<: ", "&a ", "*a", "<<: *a", "? ", "!!binary ", "!!set ", "!x ", "---\n"),
    *("%YAML 9.9\n", "{{", "}}", "{%"),
    *("<id>", "\\ud800", '"\\ud800"', ".inf", ".nan", "1e999", "0x", "~", "9" * 5000, "[" * 300, "(" * 300),
]  # fmt: skip
VALUES = [
    *(None, True, 0, -1, 0.5, 1 << 63, 1 << 64, 10**400, 1.7e308, 5e-324, float("inf"), float("nan")),
    *("", " ", "\0", "\n", "\ud800", "²", "9" * 5000, "..", "/", "http://[", "<id>", "<"),
    *("* * 31 2 *", "*/0 * * * *"),
    *("{{", "{{ }}", "{{ 9**9**9 }}", "{{ tag() }}", "{{ tag(1) }}", "{{" + "(" * 300 + "}}", "{% for %}"),
    *([], {}, [None], [[]], [{}], {"": None}, {"kind": []}, {"kind": {}}, {"secret": 1}, {"secret": "A"}),
]  # fmt: skip


def mistyped(text, chance):
    """Pieces of syntax and words of the file itself, in the wrong places."""
    parts = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(parts))
        parts[at : at + chance.choice((0, 1, 1, 1, 9))] = [chance.choice(chance.choice((PIECES, parts)))]
    return "".join(parts).encode()


def places_in(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places_in(data[key])


def rearranged(as_json, chance):
    """Good syntax, with values that are odd, missing or meant for another place."""
    data = json.loads(as_json)
    places = list(places_in(data))
    for holder, key in chance.sample(places, chance.randint(1, 3)):
        other, other_key = chance.choice(places)
        value = chance.choice(VALUES) if chance.random() < 0.6 else other[other_key]
        if isinstance(holder, dict) and isinstance(other, dict) and chance.random() < 0.2:
            key = other_key
        holder[key] = json.loads(json.dumps(value))
    if chance.random() < 0.3:
        holder, key = chance.choice(places)
        del holder[key]
    return json.dumps(data).encode()


def mutated(text, as_json, chance):
    suffix = chance.choice(("yaml", "json"))
    if chance.random() < 0.6:
        return suffix, rearranged(as_json, chance)
    return suffix, mistyped(text if suffix == "yaml" else as_json, chance)


@pytest.mark.parametrize("plant", PLANTS, ids=lambda plant: f"{plant.parent.name}/{plant.stem}")
def test_a_mutated_plant_loads_or_is_refused(plant, tmp_path):
    if plant.parent.parent.name == "examples":
        shutil.copytree(plant.parent, tmp_path, dirs_exist_ok=True)
    text = plant.read_text()
    as_json = json.dumps(yaml.safe_load(text))
    for seed in range(ROUNDS):
        suffix, content = mutated(text, as_json, random.Random(seed))
        (file := tmp_path / f"mutated.{suffix}").write_bytes(content)
        began = time.thread_time()
        try:
            load_plant(file)
        except Invalid as invalid:
            assert str(invalid).encode(), file
        assert time.thread_time() - began < STALL_CPU_S, file
