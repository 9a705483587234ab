"""The report's tables as text, for the terminal and the page alike."""

from collections.abc import Sequence

from vcheck.stats.report.sheet import Sheet
from vcheck.studies.probe.contexts import CONDITIONS
from vcheck.studies.probe.findings import Cell, Finding, Report
from vcheck.studies.probe.replies import OUTCOMES

NAMES = {
    "accuracy": "accuracy",
    "inference": "inference score",
    "ungrounded": "right, ungrounded",
    "context_similarity": "context cosine",
    "reference_similarity": "reference cosine",
}
_NONE = "-"
_ESTIMATES = ["n", "mean", "95% interval", "change", "95% interval"]
_CHANGE = "Change is from the right context, question by question."


def scope(report: Report) -> str:
    types = ", ".join(f"{count} {kind}" for kind, count in report.questions.items() if count)
    return f"Questions: {types}. Judge: {report.judge}. Embedding: {report.embedding}."


def overview(report: Report) -> Sheet:
    columns = [
        ("accuracy", "choice"),
        ("accuracy", "yes-no"),
        ("inference", "all"),
        ("context_similarity", "all"),
    ]
    rows = [
        [name, finding.relies_on, *(_mean(finding.cell(measure, "right", of)) for measure, of in columns)]
        for name, finding in report.generators.items()
    ]
    header = ["generator", "relies on", "choice", "yes-no", "inference", "cosine"]
    note = "Accuracy on each closed type, the inference score, and open answers' cosine with the context."
    return Sheet("With the right context", note, header, rows, 2)


def by_condition(finding: Finding) -> Sheet:
    cells = [cell for cell in finding.measures if cell["by"] == "all"]
    rows = [[NAMES[cell["measure"]], cell["condition"], *_estimates(cell)] for cell in cells]
    return Sheet("By context", _CHANGE, ["measure", "context", *_ESTIMATES], rows, 2)


def by_slice(finding: Finding) -> Sheet:
    rows = [
        [
            f"{by}: {name}",
            *(_count(finding.cell("accuracy", condition, name)) for condition in CONDITIONS),
            *(_mean(finding.cell("inference", condition, name)) for condition in CONDITIONS),
        ]
        for by, name in dict.fromkeys((cell["by"], cell["slice"]) for cell in finding.measures)
        if by != "all"
    ]
    header = ["questions", *(f"{what}, {c}" for what in ("correct", "inference") for c in CONDITIONS)]
    return Sheet("By reasoning level and question type", "", header, rows, 1)


def by_inference(finding: Finding) -> Sheet:
    rows = [
        [row["type"], "{:.1f} to {:.1f}".format(*row["bin"]), str(row["n"]), f"{row['accuracy']:.2f}"]
        for row in finding.accuracy_by_inference
    ]
    header = ["type", "inference score", "answers", "accuracy"]
    return Sheet("Accuracy by inference score", "All three contexts together.", header, rows, 2)


def by_outcome(finding: Finding) -> Sheet:
    rows = [[condition, *map(str, counts.values())] for condition, counts in finding.outcomes.items()]
    return Sheet("Replies", "", ["context", *OUTCOMES], rows, 1)


def every_slice(finding: Finding) -> Sheet:
    rows = [
        [f"{cell['by']}: {cell['slice']}", NAMES[cell["measure"]], cell["condition"], *_estimates(cell)]
        for cell in finding.measures
        if cell["by"] != "all"
    ]
    header = ["questions", "measure", "context", *_ESTIMATES]
    return Sheet("Every measure by level and type", _CHANGE, header, rows, 3)


def main_sheets(finding: Finding) -> list[Sheet]:
    sheets = (lay_out(finding) for lay_out in (by_condition, by_slice, by_inference, by_outcome))
    return [sheet for sheet in sheets if sheet.rows]


def _estimates(cell: Cell) -> list[str]:
    change = [f"{cell['delta']:+z.2f}", _range(cell["delta_ci"], "+")] if cell["pairs"] else ["", ""]
    return [str(cell["n"]), _mean(cell), _range(cell["ci"]), *change]


def _range(ends: Sequence[float], sign: str = "") -> str:
    return f"[{ends[0]:{sign}z.2f}, {ends[1]:{sign}z.2f}]"


def _mean(cell: Cell | None) -> str:
    return f"{cell['mean']:z.2f}" if cell else _NONE


def _count(cell: Cell | None) -> str:
    return f"{round(cell['mean'] * cell['n'])}/{cell['n']}" if cell else _NONE
