"""The probe's report as one HTML page."""

from collections.abc import Sequence

from vcheck.stats.report.shell import templates
from vcheck.studies.probe import sheets
from vcheck.studies.probe.contexts import CONDITIONS
from vcheck.studies.probe.findings import Report
from vcheck.studies.probe.trials import Trial


def render_probe(report: Report, trials: Sequence[Trial]) -> str:
    answers: dict[str, dict[str, list[Trial]]] = {name: {} for name in report.generators}
    for trial in trials:
        answers[trial.generator].setdefault(trial.question.id, []).append(trial)
    page = templates("vcheck.pages").get_template("probe.html")
    return page.render(report=report, sheets=sheets, conditions=CONDITIONS, answers=answers)
