"""The tutorial is followed to the letter, on free ports, and its commands print what it says."""

import doctest
import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from support import free_port
from support.service import COMMAND

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
ENVIRONMENT = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
PASSWORD = "a long enough password\n"
WAIT_FOR_THE_PLC = ("tagwright tag list", "tagwright runs")


def prints(expected, output):
    return doctest.OutputChecker().check_output(
        expected, output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )


class Reader:
    def __init__(self, folder, running):
        self.folder, self.running = folder, running
        self.ports = {"5020": str(free_port()), "8470": str(free_port())}

    def on_free_ports(self, text):
        return re.sub("|".join(self.ports), lambda port: self.ports[port[0]], text)

    def enter(self, command, expected):
        shell = {
            "shell": True,
            "cwd": self.folder,
            "env": ENVIRONMENT,
            "text": True,
            "stdout": subprocess.PIPE,
        }
        if command.startswith("cd "):
            self.folder /= command[3:]
            plant = self.folder / "plant.yaml"
            plant.write_text(self.on_free_ports(plant.read_text()))
            return
        if command.endswith("&"):
            process = self.running.enter_context(subprocess.Popen(f"exec {command[:-1]}", **shell))
            self.running.callback(process.terminate)
            output = process.stdout.readline()
        else:
            for _ in range(20 if command in WAIT_FOR_THE_PLC else 1):
                output = subprocess.run(command, input=PASSWORD, **shell).stdout
                if prints(expected, output):
                    break
                time.sleep(0.2)
        assert prints(expected, output), f"$ {command}\n{output}"


def test_the_tutorial(tmp_path):
    with ExitStack() as running:
        reader = Reader(tmp_path, running)
        blocks = re.findall(r"```(\w+)\n(.*?)```", reader.on_free_ports(TUTORIAL.read_text()), re.DOTALL)
        assert blocks
        for language, text in blocks:
            if language == "yaml":
                (reader.folder / text.split()[1]).write_text(text)
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                reader.enter(command, expected)
