"""Command lines as timemory's parser reads them: a flag takes every word up to the next flag."""

import sys

from .build import version_line

ANY = sys.maxsize
Given = dict[str, list[str]]


class Refused(Exception):
    pass


class Flag:
    def __init__(self, names: str, least: int = 0, most: int = 1, choices: str = "", conflicts: str = "") -> None:
        """`names` are without dashes, and the last is the one that the flag is given under."""
        self.names = names.split()
        self.least, self.most = least, most
        self.choices, self.conflicts = choices.split(), conflicts.split()

    def check(self, given: Given) -> None:
        name = self.names[-1]
        values = given[name]
        if not self.least <= len(values) <= self.most:
            raise Refused(f"Argument: --{name} failed to satisfy its argument count requirements")
        for value in values:
            if self.choices and value not in self.choices:
                valid = " ".join(f"'{choice}'" for choice in sorted(self.choices))
                raise Refused(f"Invalid choice: '{value}'. Valid choices: {valid}")
        for other in self.conflicts:
            if other in given:
                raise Refused(f"--{name} conflicts with option --{other}")


def split_command(arguments: list[str]) -> tuple[list[str], list[str]]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end + 1 :]


def parse(tool: str, flags: list[Flag], arguments: list[str]) -> Given:
    flags = [*flags, Flag("version", most=0), Flag("? h help")]
    by_name = {name: flag for flag in flags for name in flag.names}
    given: Given = {}
    values: list[str] = []
    for word in filter(None, arguments):
        name, has_value, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not name or name[0].isdigit():
            values.append(word)
            continue
        for one in [name] if word.startswith("--") or name in by_name else name:
            if one not in by_name:
                raise Refused(f"Unrecognized command line option '{one}'")
            values = given.setdefault(by_name[one].names[-1], [])
        if has_value:
            values.append(value)
    if "version" in given:
        print(version_line(f"rocprof-sys-{tool}"))
        sys.exit()
    if "help" in given:
        print(f"Usage: rocprof-sys-{tool}", *(f"[--{flag.names[-1]}]" for flag in flags))
        sys.exit()
    for name in given:
        by_name[name].check(given)
    return given
