"""`vcheck stats`: which checker to trust, from score records."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from vcheck.cli.deciding import (
    format_option,
    labels_option,
    read_records,
    scores_argument,
    share,
)

if TYPE_CHECKING:
    from vcheck.stats import Analysis


def _parse_groups(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str]]:
    groups = {}
    for text in given:
        name, _, datasets = text.partition("=")
        if not name or not datasets or name in groups:
            raise click.BadParameter("write each group once, like real=pubmedqa,covidqa")
        groups[name] = [dataset.strip() for dataset in datasets.split(",")]
    return groups


def _parse_prevalences(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> list[float]:
    return [share(part.strip()) for text in given for part in text.split(",")]


@click.command(short_help="Compare checkers: AUROC with intervals, cost and latency.")
@scores_argument
@click.option("--compare", metavar="CHECKER", help="Test every other checker against this one.")
@click.option(
    "--margin",
    type=float,
    metavar="AUROC",
    help="With --compare: test for equivalence and non-inferiority within this difference.",
)
@click.option(
    "--split",
    type=click.Choice(["test", "dev", "all"]),
    help="The answers to measure on.  [default: test, or all when none has a label]",
)
@click.option(
    "--by", multiple=True, metavar="FIELD", help="Slice the answers by a field of their meta. Repeatable."
)
@labels_option
@click.option(
    "--group",
    "groups",
    multiple=True,
    callback=_parse_groups,
    metavar="NAME=SET,SET",
    help="Average over these data sets too. Repeatable.",
)
@click.option(
    "--prevalence",
    "prevalences",
    multiple=True,
    default=["0.05,0.1,0.2"],
    show_default=True,
    callback=_parse_prevalences,
    metavar="SHARE,...",
    help="The hallucination rates at which to state flag precision.",
)
@click.option(
    "--resamples",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    default=20_000,
    show_default=True,
    help="Bootstrap resamples.",
)
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", default=0, show_default=True, help="Seed of the bootstrap."
)
@click.option(
    "--no-score",
    type=click.Choice(["zero", "half", "drop"]),
    default="zero",
    show_default=True,
    help="How to count an answer in which a checker found nothing to check: as not flagged, as 0.5, "
    "or not at all.",
)
@click.option(
    "--all", "everything", is_flag=True, help="Add thresholds, calibration, stability and the other tables."
)
@format_option("table", "json", "csv", "markdown", "latex")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write a report that works offline.",
)
@click.option(
    "--figures",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write the report's charts as files.",
)
@click.option(
    "--figure-format",
    type=click.Choice(["svg", "png", "pdf"]),
    multiple=True,
    default=["svg"],
    show_default=True,
    help="For --figures. Repeatable.",
)
def stats(
    scores: tuple[str, ...],
    labels: tuple[str, ...],
    everything: bool,
    output_format: Literal["table", "json", "csv", "markdown", "latex"],
    html: Path | None,
    figures: Path | None,
    figure_format: tuple[Literal["svg", "png", "pdf"], ...],
    **options: Any,
) -> None:
    """Compare checkers: AUROC with intervals, thresholds, cost and latency.

    SCORES are JSONL files of score records, folders of them, a store (meaning its latest run), or - for
    standard input. With none, it reads standard input when that is a pipe or a file, else the default store.

    Any tool's scores will do. Label 1 and a high score mean hallucinated:

    \b
      {"id": "q17", "checker": "mine", "score": 0.93, "label": 1}
    """
    from vcheck.cli.terminal import errors, plain, say
    from vcheck.manifests.errors import InputError
    from vcheck.stats import StatsError, analyze, render, save_figures

    records = read_records(scores, labels)
    if labels and (records["drawn"] == "picked").any():
        say(
            "Some labels were picked, not drawn at random, so the figures may not hold for the rest.",
            "yellow",
        )
    try:
        with errors.status("Resampling"):
            analysis = analyze(records, all_tables=everything, **options)
            # The report has every table, and must not change what is printed beside it.
            whole = (
                analyze(records, all_tables=True, **options)
                if (html or figures) and not everything
                else analysis
            )
    except StatsError as error:
        raise InputError(plain(str(error))) from error

    try:
        with errors.status("Drawing"):
            if html:
                html.parent.mkdir(parents=True, exist_ok=True)
                html.write_text(render(whole, "html"), encoding="utf-8")
                say(f"Report: {html}")
            for file_type in figure_format if figures else ():
                say(f"{len(save_figures(whole, str(figures), file_type))} {file_type} figures: {figures}")
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or html}: {error.strerror}. Name another place."
        ) from None
    _print(analysis, output_format)


def _print(analysis: "Analysis", output_format: Literal["table", "json", "csv", "markdown", "latex"]) -> None:
    import json

    from vcheck.cli.stats_view import show
    from vcheck.cli.terminal import say
    from vcheck.stats import render

    if isinstance(sys.stdout, io.TextIOWrapper):
        if output_format == "table":
            sys.stdout.reconfigure(errors="backslashreplace")
        else:
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    if output_format in ("json", "csv"):
        for note in analysis.notes:
            say(f"Note: {note}")
    if output_format == "table":
        show(analysis)
    elif output_format == "json":
        print(json.dumps(analysis.to_dict(), indent=2, allow_nan=False))
    else:
        sys.stdout.write(render(analysis, output_format))
