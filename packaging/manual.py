"""Prints the man page. usage: manual.py TOOL TEMPLATE"""

import sys
from pathlib import Path

from helptext import Command, Flag, ask, read_commands, read_options


def roff(text: str) -> str:
    """Minus signs and quotes have to survive being copied into a shell."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in text.split("\n"))


def bold(text: str) -> str:
    return rf"\fB{roff(text)}\fR"


def describe_part(part: Flag | str) -> str:
    if isinstance(part, Flag):
        argument = rf" \fI{roff(part.argument)}\fR" if part.argument else ""
        return f".TP\n{', '.join(map(bold, part.names))}{argument}\n{roff(part.text)}"
    is_table = any(line.startswith(" ") for line in part.splitlines())
    return f".PP\n.nf\n{roff(part)}\n.fi" if is_table else f".PP\n{roff(part)}"


def describe_command(command: Command) -> str:
    shared = [flag for flag in command.flags if flag.variable]
    lines = [f".SS gpushim {command.name}"]
    lines += [describe_part(part) for part in command.parts if part not in shared]
    if shared:
        names = ", ".join(bold(flag.name) for flag in shared)
        lines.append(f".PP\nENVIRONMENT explains its other flags: {names}.")
    return "\n".join(lines)


def describe_option(row: dict[str, str]) -> str:
    text = f"{row['Meaning']}.\nTakes {row['Values']}.\nDefault: {row['Default']}."
    return f".TP\n{bold(row['Variable'])}, {bold(row['Flag'])}\n{roff(text)}"


def main() -> None:
    tool, template = sys.argv[1:]
    commands = read_commands(tool)
    page = Path(template).read_text()
    for name, text in {
        "VERSION": ask(tool, "--version").strip(),
        "SYNOPSIS": "\n.br\n".join(roff(command.usage) for command in commands),
        "COMMANDS": "\n".join(map(describe_command, commands)),
        "OPTIONS": "\n".join(map(describe_option, read_options(tool))),
    }.items():
        page = page.replace(f"@{name}@", text)
    print(page, end="")


if __name__ == "__main__":
    main()
