"""`vcheck rate`: the true hallucination rate, and a gate on it."""

import json
from typing import Any

import click

from vcheck.cli.stats import labels_option, read_records

_EXIT_STATUS = {None: 0, "pass": 0, "fail": 1, "cannot_tell": 3}


def _parse_share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter("write a share, like 0.05 or 5%") from None


@click.command(short_help="Estimate the true hallucination rate, and gate a release on it.")
@click.argument("scores", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--checker", "-c", help="Whose scores to use.  [default: the only one that is no baseline]")
@labels_option
@click.option("--max", metavar="SHARE", callback=_parse_share, help="Gate: the rate must be below this.")
@click.option(
    "--baseline",
    multiple=True,
    metavar="SCORES",
    help="Gate: the rate must be no worse than that of this earlier version. Repeatable.",
)
@click.option(
    "--margin",
    metavar="SHARE",
    callback=_parse_share,
    help="With --baseline: how far the rate may rise.  [default: 2%]",
)
@click.option(
    "--threshold",
    type=float,
    metavar="SCORE",
    default=0.5,
    show_default=True,
    help="The score from which an answer counts as flagged. The true rate does not depend on it.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    show_default=True,
    help="What to print.",
)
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
    if output_format == "json":
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False)
    else:
        text = result.to_markdown() if output_format == "markdown" else str(result)
    click.echo("\n".join(map(plain, text.splitlines())).encode())
    context.exit(_EXIT_STATUS[result.decision])
