"""`vcheck recommend`: which checker or cascade to run, at which threshold, at what cost."""

import json
from typing import Any

import click

from vcheck.cli.stats import labels_option, read_records

_NO_PLAN = 3


def _parse_share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter("write a share, like 0.1 or 10%") from None


@click.command(short_help="Choose a checker or cascade and its threshold, with a guarantee.")
@click.argument("scores", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--max-missed",
    metavar="SHARE",
    callback=_parse_share,
    help="Promise to miss at most this share of the hallucinated answers, like 0.1 or 10%.",
)
@click.option(
    "--min-precision",
    metavar="SHARE",
    callback=_parse_share,
    help="Promise that at least this share of the flags is right.",
)
@click.option(
    "--prevalence",
    metavar="SHARE",
    callback=_parse_share,
    help="The share of hallucinated answers where it will run.  [default: as in the labels]",
)
@click.option("--max-cost", type=float, metavar="USD", help="Cap on dollars per 1,000 answers.")
@click.option("--max-latency", type=float, metavar="MS", help="Cap on the 95th percentile of latency.")
@click.option(
    "-c", "--checker", "checkers", multiple=True, metavar="NAME", help="Weigh only these. Repeatable."
)
@labels_option
@click.option("--save", metavar="FILE.json", help="Write the plan, to run as vcheck score -c FILE.json.")
@click.option("--plan", default=1, metavar="N", help="With --save: which plan.  [default: 1, the best]")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="What to print.",
)
@click.pass_context
def recommend(
    context: click.Context,
    /,
    scores: tuple[str, ...],
    labels: tuple[str, ...],
    output_format: str,
    **options: Any,
) -> None:
    """Choose a checker, or a cheap one that passes its doubts to an expensive one, and the threshold.

    It chooses on the dev split and reports on the test split. A promise holds with 95% confidence, the
    choice included. It calls no checker and costs nothing.

    SCORES are as for vcheck stats: files, folders, a store or -. With none, it reads standard input when
    that is a pipe or a file, else the default store.

    Exit status 3 means that there is no plan: it says whether more labels would do.
    """
    from vcheck.cli.terminal import output, plain
    from vcheck.decisions import recommending

    result = recommending.recommend(read_records(scores, labels), **options)
    if output_format == "json":
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        # The last line of a saved plan holds a command, which must stay whole.
        for line in str(result).splitlines():
            output.print(plain(line), soft_wrap=not output.is_terminal or line.startswith(("  ", "Saved")))
    context.exit(0 if result.plans else _NO_PLAN)
