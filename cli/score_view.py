"""The progress display and the closing summary of `vcheck score`."""

import shlex
import time
from collections import deque
from contextlib import ExitStack

from rich.table import Table

from vcheck.cli.formats import checker_table, counted, dollars, duration
from vcheck.cli.tally_view import (
    REFRESHES_PER_SECOND,
    bar,
    print_reasons,
    print_what_is_left,
    spent,
    transient,
)
from vcheck.cli.terminal import errors, plain, say
from vcheck.scoring import Run, Scoring

RATE_SECONDS = 30


class ScoreView(ExitStack):
    def __init__(self, scoring: Scoring) -> None:
        super().__init__()
        self._scoring = scoring
        self._started = time.monotonic()
        self._history: dict[str, deque[tuple[float, int]]] = {}

    def start(self) -> None:
        self.enter_context(transient(self._progress))

    def summary(self, run: Run) -> None:
        self._print_tallies()
        folders = ", ".join(map(str, dict.fromkeys(file.parent for file in run.files)))
        took = duration(time.monotonic() - self._started)
        say(f"{counted(run.rows, 'answer')} in {took}. Scores: {folders}")
        if (total := self._scoring.store_spend) or self._scoring.budget is not None:
            say(f"Spent {dollars(run.spent_usd)} in this run, {dollars(total)} in this store.")
        if run.bad_rows:
            say(
                f"{counted(run.bad_rows, 'row')} could not be read. Mend the manifest and run again.",
                "yellow",
            )
        print_what_is_left(self._scoring.tallies)
        if self._scoring.shard:
            say(
                f"This was shard {self._scoring.shard}, counting from 0. When all are done: "
                "vcheck merge STORE... --store DIR",
                "dim",
            )
        elif run.complete:
            say(
                f"Next: vcheck stats {shlex.quote(str(self._scoring.store or ''))}".removesuffix(" ''"), "dim"
            )

    def cut_short(self, reason: str) -> None:
        self._print_tallies()
        say(reason, "yellow")
        if self._scoring.tallies:
            say("The verdicts so far are cached. Run the same command again to continue.")

    def _progress(self) -> Table:
        table = checker_table("", "done", "rate", "left", "cached", "errors", "spent")
        rows = self._scoring.reader.expected_rows()
        for name, tally in self._scoring.tallies.items():
            done = tally.done
            total = rows and (rows - tally.passed_over) * self._scoring.repeat
            rate = self._rate(name, done - tally.cached)
            left = duration((total - done) / rate) if total and rate and done < total else ""
            table.add_row(
                plain(name),
                bar(total, done),
                f"{done:,}/{total:,}" if total else f"{done:,}",
                "stopped"
                if tally.stopped
                else ""
                if done == total
                else f"{rate:,.{0 if rate >= 10 else 1}f}/s",
                left,
                f"{tally.cached:,}",
                f"{tally.unfinished:,}",
                spent(tally),
            )
        return table

    def _rate(self, name: str, scored: int) -> float:
        """Of late, and without cached rows, which would make a resumed run look nearly over."""
        history = self._history.setdefault(name, deque(maxlen=RATE_SECONDS * REFRESHES_PER_SECOND))
        history.append((time.monotonic(), scored))
        (then, before), (now, _) = history[0], history[-1]
        return (scored - before) / (now - then) if now > then else 0.0

    def _print_tallies(self) -> None:
        tallies = self._scoring.tallies
        if not tallies:
            return
        others = sorted({status for tally in tallies.values() for status in +tally.statuses} - {"ok"})
        table = checker_table("scored", *others, "cached", "spent")
        for name, tally in tallies.items():
            counts = (*(tally.statuses[status] for status in ("ok", *others)), tally.cached)
            table.add_row(plain(name), *(f"{count:,}" for count in counts), spent(tally))
        errors.print(table)
        print_reasons(tallies)
