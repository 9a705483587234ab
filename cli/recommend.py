"""`vcheck recommend`: which checker or cascade to run, at which threshold, at what cost."""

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

_NO_PLAN = 3


@click.command(short_help="Choose a checker or cascade and its threshold, with a guarantee.")
@scores_argument
@share_option(
    "--max-missed", "Promise to miss at most this share of the hallucinated answers, like 0.1 or 10%."
)
@share_option("--min-precision", "Promise that at least this share of the flags is right.")
@share_option(
    "--prevalence", "The share of hallucinated answers where it will run.  [default: as in the labels]"
)
@click.option("--max-cost", type=float, metavar="USD", help="Cap on dollars per 1,000 answers.")
@click.option("--max-latency", type=float, metavar="MS", help="Cap on the 95th percentile of latency.")
@click.option(
    "-c", "--checker", "checkers", multiple=True, metavar="NAME", help="Weigh only these. Repeatable."
)
@labels_option
@click.option("--save", metavar="FILE.json", help="Write the plan, to run as vcheck score -c FILE.json.")
@click.option("--plan", default=1, metavar="N", help="With --save: which plan.  [default: 1, the best]")
@format_option("text", "json")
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
    from vcheck.decisions import recommending

    result = recommending.recommend(read_records(scores, labels), **options)
    print_result(result, output_format)
    context.exit(0 if result.plans else _NO_PLAN)
