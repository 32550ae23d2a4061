"""Prints the man page. usage: manual.py TOOL TEMPLATE"""

import sys
from pathlib import Path

from commands import Command, Flag, ask, read_commands


def roff(text: str) -> str:
    """Minus signs and quotes have to survive being copied into a shell."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in text.split("\n"))


def bold(text: str) -> str:
    return rf"\fB{roff(text)}\fR"


def describe_flag(flag: Flag) -> str:
    value = rf" \fI{roff(flag.placeholder)}\fR" if flag.placeholder else ""
    return f".TP\n{', '.join(map(bold, flag.names))}{value}\n{roff(flag.text)}"


def describe_command(command: Command) -> str:
    lines = [f".SS gpushim {command.name}", roff(command.description)]
    lines += [describe_flag(flag) for flag in command.flags if not flag.variable]
    if names := ", ".join(bold(flag.names[-1]) for flag in command.flags if flag.variable):
        lines.append(f".PP\nENVIRONMENT explains its other flags: {names}.")
    return "\n".join(lines)


def describe_option(flag: Flag) -> str:
    text = f"{flag.text}.\nTakes {flag.expects}."
    return f".TP\n{bold(flag.variable)}, {bold(flag.names[-1])}\n{roff(text)}"


def main() -> None:
    tool, template = sys.argv[1:]
    commands = read_commands(tool)
    options = {flag.variable: flag for c in commands for flag in c.flags if flag.variable}
    page = Path(template).read_text()
    for name, text in {
        "VERSION": ask(tool, "--version").strip(),
        "SYNOPSIS": "\n.br\n".join(
            roff(f"gpushim {c.name} [FLAG...] {c.operands}") for c in commands
        ),
        "COMMANDS": "\n".join(map(describe_command, commands)),
        "OPTIONS": "\n".join(map(describe_option, options.values())),
    }.items():
        page = page.replace(f"@{name}@", text)
    print(page, end="")


if __name__ == "__main__":
    main()
