"""The tool's tables of commands and flags, as `gpushim describe-commands` gives them."""

import json
import re
import subprocess
from dataclasses import dataclass


@dataclass
class Flag:
    text: str
    letter: str
    long: str = ""
    placeholder: str = ""  # empty if it takes no value
    expects: str = ""
    variable: str = ""

    @property
    def names(self) -> list[str]:
        """The long one last."""
        return [name for name in (f"-{self.letter}", f"--{self.long}") if name.strip("-")]

    @property
    def choices(self) -> list[str]:
        """The single words among the values that it expects."""
        return [
            value for value in re.split(", | or ", self.expects) if re.fullmatch("[a-z]+", value)
        ]

    @property
    def takes(self) -> str:
        """Which paths the value may be: "file", "directory" or none."""
        return {"FILE": "file", "DIR": "directory"}.get(self.placeholder.split("|")[-1], "")


@dataclass
class Command:
    name: str
    summary: str
    operands: str
    description: str
    takes_program: bool
    flags: list[Flag]


def ask(tool: str, *arguments: str) -> str:
    return subprocess.run([tool, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def read_commands(tool: str) -> list[Command]:
    return [
        Command(**{**row, "flags": [Flag(**flag) for flag in row["flags"]]})
        for row in json.loads(ask(tool, "describe-commands"))
    ]
