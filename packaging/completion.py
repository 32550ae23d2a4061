"""Prints a shell's completion script. usage: completion.py TOOL bash|zsh|fish [TEMPLATE]"""

import re
import sys
from pathlib import Path
from shlex import quote

from commands import Command, Flag, read_commands


def bash(commands: list[Command], template: str) -> str:
    flags, values = [], []
    for command in commands:
        names = quote(" ".join(name for flag in command.flags for name in flag.names))
        runs = str(command.takes_program).lower()
        flags.append(f"    {command.name}) flags={names} runs={runs} ;;")
        for flag in command.flags:
            if flag.placeholder:
                cases = " | ".join(f"{command.name}:{name}" for name in flag.names)
                choices = quote(" ".join(flag.choices))
                values.append(f"    {cases}) choices={choices} paths={quote(flag.takes)} ;;")
    return (
        Path(template)
        .read_text()
        .replace("@COMMANDS@", " ".join(command.name for command in commands))
        .replace("    # @FLAGS@", "\n".join(flags))
        .replace("    # @VALUES@", "\n".join(values))
    )


def zsh_flag(flag: Flag, name: str) -> str:
    text = re.sub(r"([\[\]:\\])", r"\\\1", flag.text)
    if not flag.placeholder:
        return quote(f"{name}[{text}]")
    action = {"file": "_files", "directory": "_files -/", "": " "}[flag.takes]
    if flag.choices:
        action = f"{{compadd {' '.join(flag.choices)}; {action}}}"
    joint = "=" if name.startswith("--") else "+"
    return quote(f"*{name}{joint}[{text}]:value:{action}")


def zsh(commands: list[Command]) -> str:
    summaries = " ".join(quote(f"{command.name}:{command.summary}") for command in commands)
    lines = [
        "#compdef gpushim",
        "if ((CURRENT == 2)); then",
        f"    local -a subcommands=({summaries})",
        "    _describe command subcommands",
        "    return",
        "fi",
        "shift words",
        "((CURRENT--))",
        "case $words[1] in",
    ]
    for command in commands:
        specs = [zsh_flag(flag, name) for flag in command.flags for name in flag.names]
        rest = "'(-)1:program:_command_names -e' '*::argument:_normal'"
        specs.append(rest if command.takes_program else "'*:capture:_files'")
        lines.append(f"{command.name}) _arguments -S {' '.join(specs)} ;;")
    return "\n".join([*lines, "esac", ""])


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def fish(commands: list[Command]) -> str:
    lines = [
        "function __gpushim_in",
        "    set -l words (commandline -opc)",
        '    test "$words[2]" = $argv[1]; and not contains -- -- $words',
        "end",
        "complete -c gpushim -n __fish_use_subcommand -l help",
        "complete -c gpushim -n __fish_use_subcommand -l version",
    ]
    for command in commands:
        summary = fish_quote(command.summary)
        lines.append(
            f"complete -c gpushim -n __fish_use_subcommand -f -a {command.name} -d {summary}"
        )
        for flag in command.flags:
            words = [f"complete -c gpushim -n '__gpushim_in {command.name}'"]
            words += [f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in flag.names]
            if flag.placeholder:
                words.append("-r -F" if flag.takes else "-x")
            if flag.choices:
                words.append(f"-a {fish_quote(' '.join(flag.choices))}")
            lines.append(" ".join([*words, f"-d {fish_quote(flag.text)}"]))
    return "\n".join([*lines, ""])


def main() -> None:
    tool, shell, *template = sys.argv[1:]
    commands = read_commands(tool)
    if shell == "bash":
        print(bash(commands, *template), end="")
    else:
        print({"zsh": zsh, "fish": fish}[shell](commands), end="")


if __name__ == "__main__":
    main()
