"""Print docs/commands.md from the commands' own help. `make docs` runs this."""

import sys
from collections.abc import Iterator

import click

from vcheck.cli.main import vcheck

WIDTH = 100


def contexts(command: click.Command, parent: click.Context | None = None) -> Iterator[click.Context]:
    context = command.context_class(
        command,
        parent,
        command.name,
        terminal_width=WIDTH,
        max_content_width=WIDTH,
        **command.context_settings,
    )
    yield context
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from contexts(command.commands[name], context)


def reference() -> str:
    sections = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts(vcheck))
    return "\n".join(["# Commands\n\nThis is each command's `--help`. `make docs` writes it.\n", *sections])


if __name__ == "__main__":
    sys.stdout.write(reference())
