"""`vcheck rate`: the true hallucination rate, and a gate on it."""

from typing import Any

import click

from vcheck.cli.deciding import (
    format_option,
    labels_option,
    print_result,
    read_records,
    scores_argument,
    share_option,
)

_EXIT_STATUS = {None: 0, "pass": 0, "fail": 1, "cannot_tell": 3}


@click.command(short_help="Estimate the true hallucination rate, and gate a release on it.")
@scores_argument
@click.option("--checker", "-c", help="Whose scores to use.  [default: the only one that is no baseline]")
@labels_option
@share_option("--max", "Gate: the rate must be below this.")
@click.option(
    "--baseline",
    multiple=True,
    metavar="SCORES",
    help="Gate: the rate must be no worse than that of this earlier version. Repeatable.",
)
@share_option("--margin", "With --baseline: how far the rate may rise.  [default: 2%]")
@click.option(
    "--threshold",
    type=float,
    metavar="SCORE",
    default=0.5,
    show_default=True,
    help="The score from which an answer counts as flagged. The true rate does not depend on it.",
)
@format_option("text", "json", "markdown")
@click.option("--summary", metavar="FILE", help="Also write the Markdown here, as for a pull request.")
@click.pass_context
def rate(
    context: click.Context,
    /,
    scores: tuple[str, ...],
    baseline: tuple[str, ...],
    output_format: str,
    summary: str | None,
    **options: Any,
) -> None:
    """Estimate the true hallucination rate from many scores and labels on a random few of the answers.

    SCORES are JSONL files of score records, folders of them, a store (meaning its latest run), or - for
    standard input. With none, it reads standard input when that is a pipe or a file, else the default store.

    Without labels it gives only the checker's flag rate, and --baseline compares flag rates.

    \b
    Exit status, with --max or --baseline:
      0  pass: the 95% interval lies below the limit
      1  fail: it lies above
      2  bad input
      3  cannot tell: it holds the limit, or --max has no labels
    """
    from vcheck.cli.terminal import plain
    from vcheck.decisions import rating
    from vcheck.manifests.drafts import save

    result = rating.rate(read_records(scores, ()), baseline=baseline or None, **options)
    if summary is not None:
        save(summary, result.to_markdown().encode())
    if output_format == "markdown":
        click.echo("\n".join(map(plain, result.to_markdown().splitlines())).encode())
    else:
        print_result(result, output_format)
    context.exit(_EXIT_STATUS[result.decision])
