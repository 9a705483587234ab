"""`vcheck synth`: make labelled multi-hop claims from documents."""

import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from vcheck.cli.calling import calling_options, run_on, take_workbench


def _as_range(_: click.Context, __: click.Parameter, text: str) -> range:
    found = re.fullmatch(r"([2-4])(?:-([2-4]))?", text)
    if not found or not (hops := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise click.BadParameter(f"'{text}'. Give 2, 3 or 4, or a range such as 2-3.")
    return hops


@click.command(short_help="Make labelled multi-hop claims from your documents.")
@click.argument("documents", nargs=-1, metavar="[DOCUMENTS... | -]")
@click.option("--model", required=True, metavar="NAME", help="The chat model that writes.")
@click.option(
    "-c", "--checker", metavar="NAME", help="The checker that vets each row.  [default: MODEL:zero-shot]"
)
@click.option(
    "--count",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="N",
    help="Chains to keep. Each gives three rows.",
)
@click.option(
    "--hops",
    default="2-4",
    show_default=True,
    metavar="N[-N]",
    callback=_as_range,
    help="Documents per chain.",
)
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Picks the chains to try.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the funnel and the baselines' AUROC here, as JSON.",
)
@calling_options
def synth(documents: tuple[str, ...], hops: range, report: Path | None, **options: Any) -> int:
    """Write a manifest of claims that take several documents to check, on standard output.

    Each claim comes three ways: supported, with a supporting passage swapped out, and contradicted.
    DOCUMENTS are text, Markdown or PDF files, folders of those, JSONL with a "text" field, or manifests.

    \b
    Exit status:
      0    as many chains were kept as were asked for
      1    fewer were, or some documents could not be read; the rest were written
      2    it could not start
    """
    from vcheck.cli.synth_view import print_outcome
    from vcheck.conversion import manifest_line
    from vcheck.manifests.corpus import CorpusReader
    from vcheck.manifests.drafts import save
    from vcheck.manifests.score_files import stdin_is_redirected
    from vcheck.studies.synth.passages import shelve
    from vcheck.studies.synth.synthesis import synthesize

    if not documents and not stdin_is_redirected():
        raise click.UsageError("name documents or pipe them in.")
    bench = take_workbench(options)
    reader = CorpusReader(documents or ["-"])
    made = run_on(bench, partial(synthesize, shelves=shelve(reader, hops), hops=hops, **options))
    sys.stdout.buffer.writelines(map(manifest_line, made.rows))
    sys.stdout.buffer.flush()
    print_outcome(made, options["count"], reader.skipped)
    if report:
        save(report, json.dumps(made.to_dict(), indent=2, allow_nan=False).encode() + b"\n")
    return 1 if reader.skipped or len(made.funnel.kept) < options["count"] else 0
