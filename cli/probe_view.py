"""The probe's report in the terminal."""

import io

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vcheck.cli.terminal import plain
from vcheck.stats.report.sheet import Sheet
from vcheck.studies.probe.findings import Report
from vcheck.studies.probe.sheets import main_sheets, overview, scope


def show(report: Report, console: Console) -> None:
    """The readings come last, where the eye is when a long report has scrolled by."""
    if isinstance(console.file, io.TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")
    for name, finding in report.generators.items():
        for sheet in main_sheets(finding):
            _print_sheet(console, f"{name}: {sheet.title.lower()}", sheet)
    summary = overview(report)
    _print_sheet(console, summary.title, summary)
    for name, finding in report.generators.items():
        console.print(Text.assemble((plain(name), "bold"), f": {finding.reading}\n"))
    for note in report.notes:
        console.print(Text.assemble(("Note: ", "yellow"), plain(note)))
    console.print(Text(f"{plain(scope(report))}\n{report.signature}", "dim"))


def _print_sheet(console: Console, title: str, sheet: Sheet) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for place, heading in enumerate(sheet.header):
        is_name = place < sheet.text_columns
        table.add_column(heading.replace(", ", "\n"), justify="left" if is_name else "right", overflow="fold")
    above = ""
    for first, *rest in sheet.rows:
        table.add_row("" if first == above else plain(first), *rest)
        above = first
    console.print(Text(plain(title), "bold cyan"), table, Text(sheet.note and f"{sheet.note}\n", "dim"))
