"""`vcheck flag`: mark the claims that the sources don't back."""

import sys
from typing import Any

import click

from vcheck.cli.calling import calling_options, run_on, take_workbench
from vcheck.cli.convert import map_option

TERMINAL_ANSWERS = 5


@click.command(short_help="Show the claims that their sources don't back.")
@click.argument("manifests", nargs=-1, metavar="[MANIFEST... | -]")
@click.option(
    "-c",
    "--checker",
    "checkers",
    multiple=True,
    metavar="CHECKER",
    help="A checker's name, FILE.py:FUNCTION or a saved FILE.json.  [default: nli]",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.5,
    show_default=True,
    metavar="SCORE",
    help="Flag a claim that scores this or more.",
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Also write a page with each doubtful claim beside its evidence.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Show the worst N answers.  [default: 5 as text, 200 in the page and in json]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "jsonl", "json"]),
    help="jsonl has a line for every answer, json is one summary.  [default: text on a terminal, else jsonl]",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Read the first N rows of each manifest.")
@map_option
@calling_options
def flag(
    manifests: tuple[str, ...],
    checkers: tuple[str, ...],
    html: str | None,
    top: int | None,
    form: str | None,
    **options: Any,
) -> int:
    """Mark each claim of each answer as supported, unaddressed, contradicted or unverified.

    A claim is checked against the sources it cites, as in [1] or [2, 3], or else against all of them.
    Nothing is deleted or edited. It needs no key and no labels:

    \b
      vcheck flag example:medical

    A MANIFEST is any file that vcheck score reads, and the two share their cached verdicts.

    \b
    Exit status:
      0    every answer was checked, whatever was found
      1    some rows were bad or some calls failed; a rerun continues
      2    it could not start
      130  interrupted
    """
    from vcheck.cli import flag_view
    from vcheck.cli.terminal import say
    from vcheck.decisions.flagging import PAGE_ANSWERS, Flagging, read_answers, save_page, vet_page
    from vcheck.manifests.score_files import stdin_is_redirected

    if not manifests and not stdin_is_redirected():
        raise click.UsageError("name a manifest or pipe one in. To try it out: vcheck flag example:medical")
    if len(checkers) > 1:
        raise click.UsageError("flag takes one checker. To combine several, see vcheck fit.")
    vet_page(html)
    form = form or ("text" if sys.stdout.isatty() else "jsonl")
    bench = take_workbench(options)
    flagging = Flagging(
        reader=read_answers(manifests or "-", options["limit"], options["map"]),
        checker=checkers[0] if checkers else None,
        threshold=options["threshold"],
        top=top or PAGE_ANSWERS,
        emit=flag_view.write_lines if form == "jsonl" else lambda _: None,
    )
    flags = run_on(bench, flagging.run)
    if html:
        save_page(flags, html, top)
    if form == "text":
        # With a page, --top is for the page.
        flag_view.show(flags, TERMINAL_ANSWERS if html else top or TERMINAL_ANSWERS, has_page=bool(html))
    elif form == "json":
        flag_view.write_summary(flags)
    else:
        for line in str(flags).splitlines():
            say(line)
    if html:
        say(f"Page: {html}")
    return 0 if flags.complete else 1
