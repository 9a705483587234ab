"""`vcheck audit review`: people judge candidates, or label a random sample, on a page or in a spreadsheet."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vcheck.cli.convert import reading_options

if TYPE_CHECKING:
    from vcheck.studies.review.queue import Queue

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(short_help="Review candidates, or label a random sample, in the browser.")
@click.argument("files", nargs=-1, required=True, metavar="CANDIDATES | MANIFEST...")
@click.option(
    "--reviewer",
    "names",
    multiple=True,
    metavar="NAME",
    help="Who reviews; by default your login name. Repeat it to get a link for each.",
)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Ask for N answers, and finish that group."
)
@click.option("--relabel", is_flag=True, help="Ask for a label on every answer, ignoring the one it has.")
@click.option("--seed", default=0, metavar="N", help="Of the random order.  [default: 0]")
@click.option("--reviews", type=_FILE, help="Where decisions are kept.  [default: STEM.reviews.jsonl]")
@click.option("--labels", type=_FILE, help="The labels file to keep.  [default: STEM.labels.jsonl]")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on this port of 127.0.0.1.")
@click.option("--export", type=_FILE, help="Write an .xlsx or .csv sheet to fill in, instead of the page.")
@click.option("--second-round", is_flag=True, help="With --export: only the rows on which reviewers differ.")
@click.option("--import", "sheet", metavar="FILE", help="Read a filled-in sheet back.")
@reading_options
def review(
    files: tuple[str, ...],
    names: tuple[str, ...],
    limit: int | None,
    reviews: Path | None,
    labels: Path | None,
    port: int | None,
    export: Path | None,
    second_round: bool,
    sheet: str | None,
    **reading: Any,
) -> int:
    """Serve a page on this computer on which people judge the CANDIDATES of `vcheck audit find`.

    Given manifests, the page asks for labels instead, in a random order, so that wherever you stop is a
    fair sample. Each decision is saved at once. Stop with Ctrl-C, and run the same command to go on.

    \b
    Examples:
      vcheck audit review candidates.jsonl --reviewer ann --reviewer ben
      vcheck audit review answers.jsonl --limit 100
      vcheck audit review candidates.jsonl --reviewer ben --export ben.xlsx
      vcheck audit review candidates.jsonl --import ben.xlsx
    """
    if export and sheet:
        raise click.UsageError("use --export or --import, not both.")
    if second_round and not export:
        raise click.UsageError("--second-round goes with --export. On the page it is a button.")
    if (export or sheet) and len(names) > 1:
        raise click.UsageError("a spreadsheet is one reviewer's. Give --reviewer once.")

    from vcheck.cli.formats import counted
    from vcheck.cli.terminal import say, show_log
    from vcheck.studies.review.items import read_material
    from vcheck.studies.review.queue import Queue

    show_log()
    queue = Queue(read_material(files, **reading), reviews, labels, limit)
    queue.update_labels()
    if sheet:
        from vcheck.studies.review.sheets import import_sheet

        new, changed, unchanged, blank = import_sheet(queue, sheet, next(iter(names), None))
        say(f"Read {sheet}: {new:,} new, {changed:,} changed, {unchanged:,} as before, {blank:,} left blank.")
        _sum_up(queue)
    elif export:
        from vcheck.studies.review.sheets import export_sheet

        (reviewer,) = _reviewers(queue, names)
        if rows := export_sheet(queue, reviewer, 2 if second_round else 1, export):
            say(f"Wrote {counted(rows, 'answer')} for {reviewer} to {export}. Bring it back with --import.")
        else:
            say(f"Nobody differs from {reviewer} so far, so no sheet was written.")
    else:
        _serve(queue, _reviewers(queue, names), port)
        _sum_up(queue)
    return 1 if queue.material.bad_rows else 0


def _reviewers(queue: "Queue", names: tuple[str, ...]) -> list[str]:
    import getpass

    try:
        known = [queue.known_as(name) for name in names or [getpass.getuser()]]
    except (KeyError, OSError):
        raise click.UsageError("say who reviews, with --reviewer NAME.") from None
    if len({name.casefold() for name in known}) < len(known):
        raise click.UsageError("give each --reviewer a name of their own.")
    return known


def _serve(queue: "Queue", reviewers: list[str], port: int | None) -> None:
    import asyncio
    from contextlib import suppress

    from vcheck.cli.formats import counted
    from vcheck.cli.terminal import say
    from vcheck.pages.review_server import serving

    async def until_stopped() -> None:
        async with serving(queue, reviewers, port) as links:
            shuffled = queue.material.seed is not None
            count = len(queue.assigned(reviewers[0], 1))
            work = f"{counted(count, 'candidate')} to review"
            if not queue.auditing:
                work = f"{counted(count, 'answer')} to label{', in a random order' * shuffled}"
            say(f"{work}. Open your link in a browser on this computer:")
            for reviewer, link in links.items():
                click.echo(f"  {reviewer:<{max(map(len, links))}}  {link}")
            say(f"Each decision is saved at once in {queue.log.path}. Press Ctrl-C to stop.")
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(until_stopped())


def _sum_up(queue: "Queue") -> None:
    from vcheck.cli.formats import counted
    from vcheck.cli.terminal import say

    queue.log.refresh()
    if not (labels := queue.labels()) or not queue.log.standing:
        say("Nothing has been decided yet.")
        return
    for reviewer in queue.reviewers():
        (done, total), (redone, disputed) = queue.progress(reviewer, 1), queue.progress(reviewer, 2)
        second = f", and {redone:,} of {disputed:,} in the second round" if disputed else ""
        say(f"{reviewer}: {done:,} of {total:,} done{second}.")
    random = sum(label.drawn == "random" for label in labels)
    unsettled = sum(label.label is None for label in labels)
    say(f"{queue.labels_path} has {counted(len(labels), 'answer')}, {unsettled:,} of them undecided.")
    if queue.auditing:
        say(f"Next: vcheck audit apply MANIFEST {queue.log.path}")
    elif queue.material.seed is not None and random < len(labels):
        say(
            f"The random sample is the first {random:,}. The other {len(labels) - random:,} are in or after "
            "an unfinished group, and count as picked until it is finished.",
            "yellow",
        )
