"""The command to paste next: after a step that worked, and after a refusal."""

import shlex
import sys

import click

from scoring.base.cells import printable
from scoring.base.errors import Remedy, ScoringError, is_machine_fault

# The workspace as the user named it, if they did.
_workspace: list[str] = []


def remember_workspace(folder: str | None) -> None:
    if folder:
        _workspace[:] = ["-w", folder]


def command(*words: object) -> str:
    """A command on the same workspace."""
    return _line([*_workspace, *map(str, words)])


def _line(words: list[str]) -> str:
    def quoted(word: str) -> str:
        # SQL reads better in double quotes, where a shell expands nothing in it.
        return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)

    return printable(" ".join(["scoring", *map(quoted, words)]))


def say_next(*commands: str) -> None:
    """Advice goes where the log does, so that a script which reads the output is not disturbed."""
    click.echo("\n  ".join(["Next:", *commands]), err=True)


def after_error(error: Exception, names: list[str]) -> str:
    """The lines that end an error's message. The last is always a command. `names` are the commands there are."""
    given = sys.argv[1:]
    # An address may hold a password.
    can_repeat = not any("://" in word or word.startswith("--from-url") for word in given)
    remedies = error.remedies if isinstance(error, ScoringError) else ()
    found = [(each.when, line) for each in remedies if (line := _remedy_line(each, given if can_repeat else None))]
    names_an_option = " --" in str(error) and not is_machine_fault(error)
    if not found and can_repeat and not names_an_option:
        found = [("Once that is put right", _line(given))]
    elif not found:
        found = [("For the options", _line([*[word for word in given if word in names][:1], "--help"]))]
    lines = []
    for number, (when, line) in enumerate(found):
        lines += [f"{when}:"] * (not number or when != found[number - 1][0]) + [f"  {line}"]
    return "\n".join(lines)


def _remedy_line(remedy: Remedy, given: list[str] | None) -> str | None:
    if remedy.is_whole:
        # `init` takes its folder as an argument.
        return _line(list(remedy.words)) if remedy.words[0] in ("init", "-w") else command(*remedy.words)
    if given is None or (remedy.instead_of and remedy.instead_of not in given):
        return None
    if not remedy.instead_of:
        return _line([*given, *remedy.words])
    at = len(given) - 1 - given[::-1].index(remedy.instead_of)
    return _line([*given[:at], *remedy.words, *given[at + 1 :]])
