"""The progress and the report of `vcheck train`."""

import shlex
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.table import Table

from vcheck.cli.formats import counted, duration
from vcheck.cli.tally_view import bar, transient
from vcheck.cli.terminal import errors, output, plain, say
from vcheck.studies.training import HELD_OUT
from vcheck.studies.training_rows import STYLES

SECONDS_BETWEEN_LINES = 60
FIGURES = {
    "loss": "loss",
    "direct_loss": "  of the bare verdict",
    "reasoning_loss": "  of the reasoning",
    "accuracy": "three-way accuracy",
}


class StageDisplay(ExitStack):
    """A bar on a terminal, and a line now and then in a log."""

    _stage = ""

    def show(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        starting = stage != self._stage
        if starting:
            self._stage, self._started, self._first, self._said = stage, now, done, now
        count = f"{done:,}/{total:,}"
        if done > self._first:
            count += f", {duration((now - self._started) / (done - self._first) * (total - done))} left"
        grid = Table.grid(padding=(0, 2))
        grid.add_row(stage, bar(total, done), count)
        self._grid = grid
        if done == total:
            self.close()
        elif starting:
            self.enter_context(transient(lambda: self._grid))
        elif not errors.is_terminal and now - self._said > SECONDS_BETWEEN_LINES:
            self._said = now
            say(f"{stage}: {count}")


def print_report(report: dict[str, Any]) -> None:
    rows, found = report["rows"], report["held_out"]
    dropped = sum(rows["dropped"].values())
    output.print(f"{counted(rows['trained'], 'row')} trained on, {rows['held_out']:,} held out", end="")
    output.print(f", {dropped:,} dropped.\n" if dropped else ".\n")
    if report["plan"]["recipe"] == "nli":
        table = _table("held-out AUROC", "rows", "length", "before", "after", "change (95% interval)")
        for name, own in found["datasets"].items():
            aurocs = (_figure(own[title]) for title in ("length", "before", "after"))
            interval = " ({:+.3f}, {:+.3f})".format(*own["ci"]) if own["ci"] else ""
            table.add_row(plain(name), f"{own['n']:,}", *aurocs, _figure(own["delta"], "+.3f") + interval)
        notes = found["notes"]
    else:
        table = _table("held out", "before", "after")
        for key, title in FIGURES.items():
            table.add_row(title, _figure(found["before"][key]), _figure(found["after"][key]))
        notes = [
            f"Always naming the commonest class would have an accuracy of {found['commonest_class']:.3f}."
        ]
    output.print(table)
    for note in notes:
        output.print(plain(note), style="dim")


def print_use(report: dict[str, Any], out: Path) -> None:
    plan, held_out = report["plan"], shlex.quote(str(out / HELD_OUT))
    if seen := report["rows"]["trained_from_test"]:
        say(
            f"It was trained on {counted(seen, 'row')} of the test split, so `vcheck stats` on the same "
            f"manifests would flatter it. Compare checkers on {held_out}.",
            "yellow",
        )
    if plan["recipe"] == "nli":
        say(f"Use it: vcheck score MANIFEST -c {shlex.quote(f'nli/{out}')}")
        return
    lines = (
        f"Serve it: vllm serve {shlex.quote(str(out))} --served-model-name trained --host 127.0.0.1",
        "Then name it in vcheck.toml, for vcheck score -c trained:",
        "  [checkers.trained]",
        '  type = "openai"',
        '  base_url = "http://127.0.0.1:8000/v1"',
        '  model = "trained"',
        f'  read = "{STYLES.get(plan["targets"], "direct")}"',
    )
    for line in lines:
        say(line)


def _table(first: str, *headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(first, overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _figure(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)
