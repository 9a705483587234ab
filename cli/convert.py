"""`vcheck convert`: write any readable file as a clean manifest."""

import sys
from collections.abc import Callable
from typing import Any

import click


def _as_mapping(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        field, equals, path = (part.strip() for part in pair.partition("="))
        if not equals or field.lower() in mapping:
            raise click.BadParameter(f"'{pair}'. Write FIELD=PATH, once per field, as in answer=reply.text")
        mapping[field.lower()] = path
    return mapping


map_option = click.option(
    "--map",
    multiple=True,
    metavar="FIELD=PATH",
    callback=_as_mapping,
    help="Where a field is: answer=reply.text, contexts=span:NAME, or label= for none. Repeatable.",
)
keep_option = click.option(
    "--keep", multiple=True, metavar="FIELD", help="Copy this field into meta. Repeatable."
)


def reading_options(command: Callable[..., int]) -> Callable[..., int]:
    """The flags that say how a file is to be read."""
    direction = click.option(
        "--label-means",
        type=click.Choice(["hallucinated", "faithful"]),
        help="What yes, true and 1 mean in the label column.",
    )
    return map_option(direction(command))


@click.command(short_help="Turn a spreadsheet or another tool's export into a manifest.")
@click.argument("files", nargs=-1, metavar="[FILE... | -]")
@reading_options
@keep_option
def convert(files: tuple[str, ...], **options: Any) -> int:
    """Write FILE as a manifest on standard output, and say on standard error how each field was read.

    vcheck score reads the same files in the same way, so converting first is never required.

    \b
    Exit status:
      0    every row was read
      1    some rows could not be; the rest were written
      2    the file could not be read, or a flag must settle something first
    """
    from vcheck.cli.formats import counted
    from vcheck.cli.terminal import say, show_log
    from vcheck.conversion import account_of, manifest_line
    from vcheck.manifests.reader import ManifestReader
    from vcheck.manifests.score_files import stdin_is_redirected
    from vcheck.manifests.sources import open_sources

    if not files and not stdin_is_redirected():
        raise click.UsageError("name a file or pipe one in.")
    show_log()
    reader = ManifestReader(open_sources(files or "-"), imports=(), **options)
    labelled = hallucinated = 0
    for _, row in reader:
        sys.stdout.buffer.write(manifest_line(row))
        labelled += row.label is not None
        hallucinated += row.label == 1
    sys.stdout.buffer.flush()
    for progress in reader.progress:
        if len(files) > 1 and progress.good:
            say(f"{progress.source.name}:")
        for line in account_of(progress):
            say(f"  {line}")
    say(f"{counted(reader.rows, 'answer')}: {labelled:,} labelled, {hallucinated:,} as hallucinated.")
    if reader.bad_rows:
        say(f"{counted(reader.bad_rows, 'row')} could not be read.", "yellow")
    return 1 if reader.bad_rows else 0
