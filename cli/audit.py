"""`vcheck audit`: find doubtful labels, review them, and apply the reviews."""

import sys
from pathlib import Path
from typing import Any

import click

from vcheck.cli.audit_review import review
from vcheck.cli.calling import calling_options, run_on, take_workbench
from vcheck.cli.convert import keep_option, reading_options
from vcheck.cli.deciding import (
    format_option,
)


@click.command(short_help="List the rows whose label a checker disputes.")
@click.argument("manifest")
@click.option(
    "-c",
    "--checker",
    "checkers",
    multiple=True,
    metavar="CHECKER",
    help="A checker, as for vcheck score. Repeatable.  [default: the configured ones less baselines, or nli]",
)
@click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="MODEL",
    help="A chat model that grades rationales. Name one, or three: completeness, coherence, faithfulness.",
)
@keep_option
@reading_options
@calling_options
def find(manifest: str, checkers: tuple[str, ...], judges: tuple[str, ...], **options: Any) -> int:
    """Write the rows of MANIFEST whose label may be wrong to standard output, most doubtful first.

    A row is a candidate when any checker's verdict at 0.5 differs from its label. With --judge, that
    checker's rationale must also pass three criteria, so every checker must give one: -c NAME:zero-shot.

    \b
    Exit status:
      0    every row was settled
      1    some are pending or unreadable; the candidates so far were written
      2    the run could not start
    """
    from vcheck.cli.audit_view import show_funnel
    from vcheck.studies.audit import finding
    from vcheck.studies.review.candidates import candidate_line

    bench = take_workbench(options)
    findings = run_on(bench, lambda bench: finding.find(bench, manifest, checkers, judges, **options))
    sys.stdout.buffer.writelines(map(candidate_line, findings.candidates))
    sys.stdout.buffer.flush()
    show_funnel(findings)
    return 1 if findings.pending or findings.bad_rows or bench.unfinished else 0


@click.command(short_help="Make a clear and a gray manifest from the reviews.")
@click.argument("manifest")
@click.argument("reviews", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--candidates",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="What audit find wrote.  [default: NAME.jsonl beside NAME.reviews.jsonl]",
)
@click.option(
    "--scores",
    multiple=True,
    metavar="SCORES",
    help="A scores file, folder or store. Repeatable.  [default: MANIFEST's scores in the default store]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="Where STEM.clear.jsonl and STEM.gray.jsonl go.  [default: here]",
)
@format_option("table", "json")
@keep_option
@reading_options
def apply(manifest: str, reviews: Path, output_format: str, **options: Any) -> int:
    """Correct MANIFEST's labels by REVIEWS, set the ambiguous rows apart, and rank the checkers again.

    No model is called, and no input is changed.

    \b
    Exit status:
      0    both manifests were written
      1    they were, without some rows that could not be read
      2    nothing was written
    """
    import msgspec

    from vcheck.cli.audit_view import show_report
    from vcheck.cli.terminal import show_log
    from vcheck.studies.audit import applying

    show_log()
    report = applying.apply(manifest, reviews, **options)
    if output_format == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        show_report(report)
    return 1 if report.bad_rows else 0


@click.group(commands=[find, review, apply], short_help="Find, review and correct wrong labels.")
def audit() -> None:
    """Find the labels that may be wrong, have people review them, and see what the corrections change.

    \b
      vcheck audit find answers.jsonl -c nli > candidates.jsonl
      vcheck audit review candidates.jsonl
      vcheck audit apply answers.jsonl candidates.reviews.jsonl
    """
