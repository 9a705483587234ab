"""`vcheck data filter`: clean and balance a manifest."""

import sys
from typing import Any

import click

from vcheck.cli.calling import calling_options, run_on, take_workbench
from vcheck.cli.convert import keep_option, reading_options


@click.command("filter", short_help="Clean and balance a manifest.")
@click.argument("manifests", nargs=-1, required=True, metavar="MANIFEST... | -")
@click.option("--model", metavar="CHECKER", help="Keep only what this chat model finds verifiable.")
@click.option(
    "--ngram", type=click.IntRange(1), default=5, show_default=True, metavar="N", help="Words per n-gram."
)
@click.option(
    "--max-overlap",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.8,
    show_default=True,
    metavar="SHARE",
    help="An answer with this share of its n-grams in the passages is a copy.",
)
@click.option("--keep-copies", is_flag=True, help="Leave out the n-gram stage.")
@click.option("--balance", is_flag=True, help="Keep equally many of each label, and of each data set.")
@click.option(
    "--per-cell", type=click.IntRange(1), metavar="N", help="Balance to at most N of each label per data set."
)
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Seed of the balancing.")
@keep_option
@reading_options
@calling_options
def filter_command(manifests: tuple[str, ...], keep_copies: bool, **options: Any) -> int:
    """Write the rows worth testing a checker on to standard output, and their counts to standard error.

    Duplicates go, and so do answers that only copy their passages. No model is called unless you name one.

    \b
      vcheck data filter answers.jsonl --model qwen --balance > clean.jsonl
    """
    from rich.table import Table

    from vcheck.cli.terminal import errors, say
    from vcheck.conversion import manifest_line
    from vcheck.manifests.reader import ManifestReader
    from vcheck.manifests.sources import open_sources
    from vcheck.studies.filtering import Filters, filter_rows

    bench = take_workbench(options)
    reading = {name: options.pop(name) for name in ("keep", "map", "label_means")}
    reader = ManifestReader(open_sources(manifests), imports=(), **reading)
    rows = [row for _, row in reader]
    if keep_copies:
        options["max_overlap"] = None
    result = run_on(bench, lambda bench: filter_rows(bench, rows, Filters(**options)))
    sys.stdout.buffer.writelines(map(manifest_line, result.rows))
    sys.stdout.buffer.flush()

    table = Table("stage", box=None, pad_edge=False, header_style="bold")
    for heading in ("left", "faithful", "hallucinated", "unlabelled"):
        table.add_column(heading, justify="right")
    for stage, counts in result.stages.items():
        table.add_row(
            stage, *(f"{count:,}" for count in (counts.total(), counts[0], counts[1], counts[None]))
        )
    errors.print(table)
    for note in result.notes:
        say(note, "yellow")
    return 1 if reader.bad_rows or bench.unfinished else 0
