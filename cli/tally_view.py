"""How far each checker has got, and what it has spent."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from vcheck.cli.formats import checker_table, counted, dollars
from vcheck.cli.terminal import errors, plain, say
from vcheck.engine.tally import Tally

if TYPE_CHECKING:
    from vcheck.engine.desk import LaneDesk
    from vcheck.workbench import Workbench

REFRESHES_PER_SECOND = 4
MAX_REASONS = 3


def transient(draw: Callable[[], RenderableType]) -> AbstractContextManager[object]:
    """A display that is redrawn while the work lasts, on a terminal only."""
    if not errors.is_terminal:
        return nullcontext()
    return Live(
        console=errors,
        get_renderable=draw,
        refresh_per_second=REFRESHES_PER_SECOND,
        transient=True,
        redirect_stdout=False,
    )


def bar(total: int | None, done: int) -> ProgressBar:
    return ProgressBar(total, done, width=max(4, min(30, errors.width - 70)))


def desk_progress(desks: Mapping[str, "LaneDesk"]) -> Table | str:
    table = checker_table("", "done", "cached", "errors", "spent")
    for title, desk in desks.items():
        if desk.asked:
            tally = desk.tally
            counts = (f"{tally.done:,}/{desk.asked:,}", f"{tally.cached:,}", f"{tally.unfinished:,}")
            table.add_row(plain(title), bar(desk.asked, tally.done), *counts, spent(tally))
    return table if table.rows else ""


def print_account(bench: "Workbench") -> None:
    tallies = {title: desk.tally for title, desk in bench.desks.items()}
    print_reasons(tallies)
    if paid := [desk.tally for desk in bench.desks.values() if desk.asked and not desk.checker.free]:
        total = Tally(spent_usd=bench.spent_usd, unpriced=sum(tally.unpriced for tally in paid))
        replies = counted(sum(tally.done - tally.unfinished for tally in paid), "result")
        say(
            f"{replies}, {sum(tally.cached for tally in paid):,} from the cache. Spent: {spent(total)}.",
            "dim",
        )
    print_what_is_left(tallies)


def print_reasons(tallies: Mapping[str, Tally]) -> None:
    for name, tally in tallies.items():
        for reason, count in tally.errors.most_common(MAX_REASONS):
            say(f"{name}, {counted(count, 'error')}: {reason}", "yellow")


def print_what_is_left(tallies: Mapping[str, Tally]) -> None:
    if any(tally.statuses["skipped"] for tally in tallies.values()):
        say("The budget ran out. A rerun has a fresh one, and pays only for the rest.", "yellow")
    elif unfinished := sum(tally.unfinished for tally in tallies.values()):
        say(f"{counted(unfinished, 'verdict')} missing. Run the same command again to continue.", "yellow")


def spent(tally: Tally) -> str:
    if not tally.unpriced:
        return dollars(tally.spent_usd)
    return f"{dollars(tally.spent_usd)}+" if tally.spent_usd else "unknown"
