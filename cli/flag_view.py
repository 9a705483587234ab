"""The worst answers on a terminal, or every answer as JSON."""

import sys
from collections.abc import Sequence

import msgspec
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from vcheck.cli.terminal import output, plain
from vcheck.decisions.flags import Claim, Flags, MarkedAnswer

WIDEST = 100
CLAIMS_SHOWN = 3
LONGEST_TEXT = 260
STYLES = {"contradicted": "bold red", "unaddressed": "bold yellow", "unsupported": "bold yellow"}


def write_lines(answers: Sequence[MarkedAnswer]) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(answer.to_dict() for answer in answers))
    sys.stdout.buffer.flush()


def write_summary(flags: Flags) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(flags.to_dict())) + b"\n")


def show(flags: Flags, top: int, *, has_page: bool) -> None:
    width = min(output.width, WIDEST)
    shown = [answer for answer in flags.answers[:top] if answer.needs_a_look]
    several_sets = len({answer.dataset for answer in flags.answers}) > 1
    for answer in shown:
        name = f"{answer.dataset}/{answer.id}" if several_sets else answer.id
        title = Text.assemble((_flat(name), "bold"), "  ", _flat(answer.question))
        title.truncate(width, overflow="ellipsis")
        output.print("", title, Padding(_claims(answer), (0, 0, 0, 2), expand=False), sep="\n", width=width)
    headline, *counts = map(plain, str(flags).splitlines())
    output.print()
    output.print(Text(headline, "bold"), *counts, sep="\n", width=width)
    if (rest := flags.to_review - len(shown)) and not has_page:
        output.print(
            f"{rest:,} more to look at: add --html flags.html for a page, or --top N.",
            style="cyan",
            width=width,
        )
    if flags.flagged:
        output.print("A flag asks for a second look: checkers err both ways.", style="dim", width=width)


def _claims(answer: MarkedAnswer) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(min_width=len("contradicted 0.00"), no_wrap=True)
    table.add_column(overflow="fold")
    if answer.status == "no_context":
        table.add_row(Text("no context", "bold yellow"), _flat(answer.answer))
        return table
    doubted = sorted((claim for claim in answer.claims if claim.needs_a_look), key=Claim.rank)
    for claim in doubted[:CLAIMS_SHOWN]:
        label = Text.assemble((f"{claim.status:<13}", STYLES.get(claim.status, "bold")))
        label.append("" if claim.score is None else f"{claim.score:.2f}", "dim")
        table.add_row(label, _flat(claim.text))
        for note in claim.notes:
            table.add_row("", Text(_flat(note), "yellow"))
        if claim.evidence and claim.status in STYLES:
            kind = "source" if claim.status == "contradicted" else "nearest in"
            table.add_row(f"{kind} [{claim.evidence.source + 1}]", _flat(claim.evidence.text), style="dim")
        elif claim.status in STYLES and not claim.notes:
            table.add_row("", "No sentence of its sources has a key word of it.", style="dim")
    if len(doubted) > CLAIMS_SHOWN:
        table.add_row("", f"and {len(doubted) - CLAIMS_SHOWN:,} more in this answer", style="dim")
    return table


def _flat(text: str) -> str:
    flat = " ".join(text.split())
    return plain(flat if len(flat) <= LONGEST_TEXT else f"{flat[:LONGEST_TEXT].rstrip()}…")
