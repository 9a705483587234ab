"""`vcheck score`: run checkers over answers."""

import sys
from typing import Any

import click

from vcheck.cli.calling import calling_options
from vcheck.cli.convert import reading_options


@click.command(short_help="Run checkers over a file of answers.")
@click.argument("manifests", nargs=-1, metavar="[MANIFEST... | -]")
@click.option(
    "-c",
    "--checker",
    "checkers",
    multiple=True,
    metavar="CHECKER",
    help="A checker's name, FILE.py:FUNCTION, a saved FILE.json, or import:NAME for a score in the file. "
    "Repeatable.  [default: nli, length, novel-words]",
)
@click.option("--name", metavar="NAME", help="The folder in the store.  [default: the manifest's stem]")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Score the first N rows of each manifest.")
@click.option("--keep", multiple=True, metavar="FIELD", help="Copy this field into the records. Repeatable.")
@reading_options
@click.option("--refresh", multiple=True, metavar="CHECKER", help="Score again what this checker has cached.")
@click.option(
    "--fail-at",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Exit 4 if any answer scores this or more.",
)
@click.option("--dry-run", is_flag=True, help="Print calls, tokens, dollars and time, and call nothing.")
@click.option(
    "--repeat",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Score each row N times, to test stability.",
)
@click.option(
    "--timing", is_flag=True, help="Measure latency: one request at a time, on 100 rows, stored apart."
)
@click.option("--shard", metavar="I/N", help="Score one of N parts, from 0/N. `vcheck merge` joins them.")
@click.option(
    "--engine",
    type=click.Choice(["local", "ray"]),
    default="local",
    show_default=True,
    help="With ray, local models and your functions run on the cluster at $RAY_ADDRESS, or a new one.",
)
@calling_options
def score(manifests: tuple[str, ...], dry_run: bool, fail_at: float | None, **options: Any) -> int:
    """Run checkers over a file of answers. A high score means hallucinated.

    A MANIFEST has a JSON object per line (to try one, name example:medical):

    \b
      {"question": "...", "contexts": ["...", "..."], "answer": "...", "label": 1}

    Only contexts and answer are required. A spreadsheet or another tool's export will do as well: vcheck
    convert shows how it is read. Records go to the store, and to standard output when that is not a
    terminal. Every verdict is cached, so a stopped run continues when you run it again.

    \b
    Exit status:
      0    every row has a final verdict
      1    some have none; a rerun continues
      2    the run could not start
      4    an answer reached --fail-at
      130  interrupted
    """
    from contextlib import redirect_stdout
    from functools import partial

    import anyio

    from vcheck.cli.score_view import ScoreView
    from vcheck.cli.terminal import say, show_log
    from vcheck.manifests.errors import RunAborted
    from vcheck.manifests.score_files import stdin_is_redirected
    from vcheck.scoring import Scoring

    if not manifests and not stdin_is_redirected():
        raise click.UsageError("name a manifest or pipe one in. To try it out: vcheck score example:medical")
    show_log()
    # Standard output carries the records, whatever Ray or the user's function prints.
    stream_to = None if sys.stdout.isatty() else sys.stdout.fileno()
    with redirect_stdout(sys.stderr):
        scoring = Scoring(manifests=manifests or "-", **options)
    if dry_run:
        from vcheck.cli.forecast_view import show

        show(scoring.dry_run(), scoring.budget)
        return 1 if scoring.reader.bad_rows else 0
    view = ScoreView(scoring)
    try:
        with redirect_stdout(sys.stderr), view:
            run = anyio.run(partial(scoring.run, stream_to=stream_to, on_start=view.start))
    except KeyboardInterrupt:
        view.cut_short("Interrupted.")
        return 130
    except RunAborted as error:
        view.cut_short(f"Stopped: {error}")
        return 1
    view.summary(run)
    if all(tally.could_not_start for tally in scoring.tallies.values()):
        return 2
    if fail_at is not None:
        highest = {
            name: top for name, tally in scoring.tallies.items() if (top := tally.highest_score) is not None
        }
        if failing := [name for name, top in highest.items() if top >= fail_at]:
            say(f"Failed: {', '.join(failing)} gave an answer {fail_at:g} or more.", "red")
            return 4
        if not highest:
            say("--fail-at has no score to go by. The baselines do not count.", "yellow")
            return 1
    return 0 if run.complete else 1
