"""`vcheck data`: the public benchmarks."""

import sys
from typing import Any

import click

from vcheck.cli.data_filter import filter_command


@click.group(
    commands=[filter_command],
    invoke_without_command=True,
    short_help="Build a public benchmark, or clean a manifest.",
)
@click.pass_context
def data(context: click.Context) -> None:
    """Build public benchmarks into manifests, or clean one. With no command, list the benchmarks."""
    if context.invoked_subcommand is None:
        context.invoke(list_command)


@data.command("list")
def list_command() -> None:
    """Show each benchmark's licence and who labelled it."""
    from rich.table import Table

    from vcheck.cli.terminal import output
    from vcheck.manifests.datasets.building import STUDY
    from vcheck.manifests.datasets.catalogue import BENCHMARKS

    table = Table("name", "licence", "labelled by", "from", box=None, pad_edge=False, header_style="bold")
    table.columns[0].no_wrap = True
    for name, benchmark in BENCHMARKS.items():
        origin = "files" if isinstance(benchmark.origin, str) else "hub"
        table.add_row(name, benchmark.licence, benchmark.labelled_by, origin)
    output.print(table)
    output.print(f"\n`{STUDY}` is the first five at once, as in the medical study.", style="dim")
    output.print("Build one with: vcheck data build NAME > NAME.jsonl", style="dim")


@data.command()
@click.argument("name")
@click.option(
    "--from",
    "files",
    multiple=True,
    metavar="FILE",
    help="Your copy of the benchmark, in place of the hub's. Repeatable.",
)
@click.argument("more_files", nargs=-1, metavar="")
def build(name: str, files: tuple[str, ...], more_files: tuple[str, ...]) -> None:
    """Write the benchmark NAME to standard output as a manifest.

    Its licence, who labelled it and its counts go to standard error.

    \b
      vcheck data build medhallu > medhallu.jsonl
      vcheck data build faithbench --from batch_*.json > faithbench.jsonl
    """
    import msgspec

    from vcheck.cli.terminal import say, show_log
    from vcheck.manifests.datasets import building
    from vcheck.manifests.datasets.catalogue import BENCHMARKS

    # A shell pattern after --from arrives as further arguments.
    if more_files and not files:
        raise click.UsageError("Give one NAME, and files after --from.")
    show_log()
    built = building.build(name, [*files, *more_files])
    for each, rows in built.sets.items():
        sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
        sys.stdout.buffer.flush()
        benchmark = BENCHMARKS[each]
        say(f"{each} ({benchmark.credit})", "bold")
        say(f"  Licence: {benchmark.licence}. Labelled by {benchmark.labelled_by}.")
        say(f"  All: {_counts(rows)}. Test: {_counts([row for row in rows if row['split'] == 'test'])}.")
    for note in built.notes:
        say(note, "yellow")


def _counts(rows: list[dict[str, Any]]) -> str:
    labels = [row["label"] for row in rows]
    unlabelled = f", {labels.count(None):,} unlabelled" if None in labels else ""
    return f"{len(rows):,} answers, {labels.count(1):,} hallucinated{unlabelled}"
