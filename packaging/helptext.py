"""Reads the commands, flags and variables from the built tool, so that nothing lists them twice."""

import re
import subprocess
from dataclasses import dataclass, field

FLAG = re.compile(r"  ((?:-\w, )?--?\w[\w-]*)(?: ([A-Z][A-Z_:.\[\]]*|\S+\|\S+)(?=\s|$))?\s*(.*)")
ALTERNATIVES = re.compile(r"(?:[a-z]+, )*[a-z]+ or [a-z]+(?= \(|$)")
VARIABLE = re.compile(r"\((GPUSHIM_\w+)[^)]*\)")


@dataclass
class Flag:
    names: list[str]  # the long one last
    argument: str
    text: str
    variable: str = ""

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def choices(self) -> list[str]:
        """They stand in the argument, as in on|off, or open the text: "text or json"."""
        if listed := ALTERNATIVES.match(self.text):
            return re.split(", | or ", listed[0])
        return [word for word in self.argument.split("|") if word.islower()]

    @property
    def takes(self) -> str:
        """Which paths the argument may be: "file", "directory" or none."""
        if "FILE" in self.argument or "CAPTURE" in self.argument:
            return "file"
        return "directory" if "DIR" in self.argument else ""


@dataclass
class Command:
    name: str
    summary: str
    usage: str = ""
    parts: list[Flag | str] = field(default_factory=list)  # flags and paragraphs, in order

    @property
    def flags(self) -> list[Flag]:
        return [part for part in self.parts if isinstance(part, Flag)]

    @property
    def takes_command(self) -> bool:
        return "-- COMMAND" in self.usage


def ask(tool: str, *arguments: str) -> str:
    return subprocess.run([tool, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def parse_paragraph(paragraph: str) -> list[Flag | str]:
    parts: list[Flag | str] = []
    for line in paragraph.splitlines():
        last = parts[-1] if parts else None
        if match := FLAG.fullmatch(line):
            flag = Flag(match[1].split(", "), match[2] or "", match[3])
            if variable := VARIABLE.fullmatch(flag.text):
                flag.variable, flag.text = variable[1], ""
            parts.append(flag)
        elif isinstance(last, Flag) and line.startswith("   "):
            last.text = f"{last.text} {line.strip()}".strip()
        elif isinstance(last, str):
            parts[-1] = f"{last}\n{line}"
        else:
            parts.append(line)
    # A heading over the library's options goes: they are listed elsewhere.
    if len(parts) > 1 and all(isinstance(part, Flag) and part.variable for part in parts[1:]):
        return [part for part in parts if isinstance(part, Flag)]
    return parts


def read_commands(tool: str) -> list[Command]:
    listing = ask(tool, "--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = [Command(*row) for row in re.findall(r"^  (\S+) +(.*)", listing, re.M)]
    for command in commands:
        usage, *paragraphs = ask(tool, command.name, "--help").split("\n\n")
        command.usage = " ".join(usage.removeprefix("Usage:").split())
        command.parts = [part for text in paragraphs for part in parse_paragraph(text)]
    return commands


def read_options(tool: str) -> list[dict[str, str]]:
    """The rows of the options table, by its headings."""
    lines = ask(tool, "options-table").replace("`", "").splitlines()
    headings, _, *rows = (line.strip("| ").split(" | ") for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows]
