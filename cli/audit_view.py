"""The funnel of `audit find` and the report of `audit apply`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich.table import Table

from vcheck.cli.formats import checker_table, counted
from vcheck.cli.terminal import output, plain, say

if TYPE_CHECKING:
    from vcheck.studies.audit.applying import Report
    from vcheck.studies.audit.finding import Findings

LABEL_SETS = ("original", "clear", "gray")


def show_funnel(findings: "Findings") -> None:
    steps = {
        "rows read": findings.rows,
        "labelled": findings.labelled,
        "scored by a checker": findings.labelled - findings.unscored,
        "disputed by a checker": findings.disputed,
    }
    if findings.passed:
        steps["  rationales to grade"] = findings.rationales
        steps |= {f"  passed {criterion}": count for criterion, count in findings.passed.items()}
    steps["candidates"] = len(findings.candidates)
    for step, count in steps.items():
        say(f"{step:<22}{count:>9,}")
    if findings.pending:
        say(f"{counted(findings.pending, 'row')} pending, for want of a verdict or a grade.", "yellow")
    if findings.bad_rows:
        say(f"{counted(findings.bad_rows, 'row')} could not be read.", "yellow")
    if findings.candidates:
        say("With the candidates in a file, go on with: vcheck audit review FILE", "dim")


def show_report(report: "Report") -> None:
    _show_rulings(report)
    if report.agreement:
        _show_agreement(report)
    if not report.checkers:
        _line(
            "\nNo checker is ranked, as no stored score fits these rows. Name some with --scores.", "yellow"
        )
        return
    _show_ranks(report)
    if report.causes:
        _show_leans(report)


def _show_rulings(report: "Report") -> None:
    reviewed = report.mislabelled + report.confirmed + report.ambiguous
    _line(
        f"Of {reviewed:,} reviewed: {report.mislabelled:,} mislabelled, {report.confirmed:,} confirmed, "
        f"{report.ambiguous:,} ambiguous."
    )
    for name, rows in (("clear", report.rows - report.ambiguous), ("gray", report.ambiguous)):
        output.print(plain(f"Wrote {counted(rows, 'row')} to {report.files[name]}"), soft_wrap=True)
    cautions = {
        "Decided by one reviewer alone": report.reviewed_once,
        "Candidates not yet reviewed, which keep their label": report.unreviewed,
        "Not applied, as the row is gone or its text or label has changed": report.stale,
        "Unreadable, and so in neither file": report.bad_rows,
    }
    for caution, count in cautions.items():
        if count:
            _line(f"{caution}: {count:,}.", "yellow")


def _show_agreement(report: "Report") -> None:
    table = checker_table("after round", "rows", "agreed", "kappa")
    table.columns[0].header = "reviewers"
    for pair in report.agreement:
        figures = (f"{pair['n']:,}", _figure(pair["agreement"], ".1%"), _figure(pair["kappa"], ".2f"))
        table.add_row(plain(", ".join(pair["reviewers"])), str(pair["round"]), *figures)
    _section("Agreement on mislabelled, confirmed or ambiguous", table)


def _show_ranks(report: "Report") -> None:
    table = checker_table("scored", "original", "clear", "moved", "gray", "AUROC\noriginal", "AUROC\nclear")
    for name, checker in report.checkers.items():
        original, clear, gray = (checker[labels] for labels in LABEL_SETS)
        moved = original["rank"] - clear["rank"] if original["rank"] and clear["rank"] else 0
        table.add_row(
            plain(name) + " *" * (name in (report.finders or ())),
            f"{original['n']:,}",
            _standing(original),
            _standing(clear),
            f"{moved:+}" if moved else "",
            _standing(gray),
            *(_figure(labels["auroc"], ".3f") for labels in (original, clear)),
        )
    _section("Macro F1 at 0.5 (rank), under each set of labels", table)
    _line("Gray rows are measured against their original labels. Close ranks may be chance.", "dim")
    measured = [checker[labels] for checker in report.checkers.values() for labels in LABEL_SETS]
    if any(each["n"] and not each["rank"] for each in measured):
        _line("A rank needs rows of both labels, and a score for 90% of them.", "dim")
    if report.finders is None:
        _line("The corrections favour the checkers of audit find. To mark those, add --candidates.", "yellow")
    else:
        _line(f"* Chose the candidates, so the corrections favour it: {', '.join(report.finders)}.", "yellow")


def _show_leans(report: "Report") -> None:
    table = checker_table(
        *(f"{cause}\n{rows:,}" for cause, rows in {"all": report.ambiguous, **report.causes}.items())
    )
    table.collapse_padding, table.padding = True, (0, 1)
    for name, checker in report.checkers.items():
        leans = (checker["lean"], *(checker["lean_by_cause"][cause] for cause in report.causes))
        table.add_row(plain(name), *(_figure(each["supported"], ".0%") for each in leans))
    _section("Gray rows called supported, by cause (neither way is better)", table)


def _standing(measures: Mapping[str, Any]) -> str:
    return _figure(measures["macro_f1"], ".3f") + (f" ({measures['rank']})" if measures["rank"] else "")


def _figure(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _section(title: str, table: Table) -> None:
    _line(f"\n{title}", "bold cyan")
    output.print(table)


def _line(text: str, style: str = "") -> None:
    output.print("\n".join(map(plain, text.split("\n"))), style=style)
