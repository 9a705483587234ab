"""`audit find`: checkers dispute labels, and judges may then screen their reasons."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from vcheck.catalogue import Catalogue
from vcheck.engine.combined import leaves
from vcheck.engine.desk import Desk
from vcheck.engine.keys import is_meant_for
from vcheck.engine.lane import Emit
from vcheck.engine.output import RunOutput
from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.rows import Row
from vcheck.manifests.shapes.imported import PREFIX, ImportedChecker
from vcheck.manifests.sources import open_sources
from vcheck.studies.audit.doubt import Heard, disputed
from vcheck.studies.audit.screening import Screen
from vcheck.studies.review.candidates import Candidate
from vcheck.workbench import Workbench, together

log = logging.getLogger("vcheck")

FOLDER_SUFFIX = "-audit"
"""Only labelled rows are scored, so the records must not replace those of `vcheck score`."""


@dataclass(kw_only=True)
class Findings:
    candidates: list[Candidate]
    rows: int
    bad_rows: int
    labelled: int
    unscored: int
    """Labelled rows to which no checker gave a score."""
    disputed: int
    rationales: int = 0
    passed: Mapping[str, int] = field(default_factory=dict)
    """Rationales, by criterion. Empty without judges."""
    pending: int
    """Rows that are not candidates, but for a missing verdict or grade might have been."""


async def find(
    bench: Workbench, manifest: Any, specs: Sequence[str] = (), judges: Sequence[str] = (), **reading: Any
) -> Findings:
    """`reading` is for the `ManifestReader`."""
    if not (specs := list(dict.fromkeys(specs or bench.catalogue.default_readers))):
        raise ConfigError("the default checkers are only baselines, which give no verdict. Name one with -c.")
    imports = [
        each for each in leaves(map(bench.catalogue.shared, specs)) if isinstance(each, ImportedChecker)
    ]
    reader = ManifestReader(open_sources(manifest), imports=imports, **reading)
    rows = [row for _, row in reader if row.label is not None]
    if not rows:
        raise InputError(
            f"{reader.sources[0].name} has no label to audit. Point to them with --map label=PATH, "
            "or make some with `vcheck audit review`."
        )
    if judges:
        _require_rationales(bench.catalogue, specs)
    screen = await Screen.open(bench, judges) if judges else None
    desks = {spec: await bench.checker(spec) for spec in specs}
    names = [desk.checker.name for desk in desks.values()]
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise ConfigError(f"two checkers are both called '{clash}'. Rename one.")

    heard = await _hear(bench, desks, reader, rows)
    candidates = disputed(heard, names)
    unsettled = {_key(row) for row, verdicts in heard if not all(each.final for each in verdicts.values())}
    findings = Findings(
        candidates=candidates,
        rows=reader.rows,
        bad_rows=reader.bad_rows,
        labelled=len(rows),
        unscored=sum(all(each.score is None for each in verdicts.values()) for _, verdicts in heard),
        disputed=len(candidates),
        pending=0,
    )
    if screen:
        findings.candidates, ungraded = await _screened(screen, candidates)
        findings.rationales = sum(bool(each.rationale) for found in candidates for each in found.dissents)
        findings.passed = screen.passed
        unsettled |= ungraded
    findings.pending = len(unsettled - {_key(candidate.row) for candidate in findings.candidates})
    return findings


def _key(row: Row) -> tuple[str, str]:
    return row.dataset, row.id


def _require_rationales(catalogue: Catalogue, specs: Sequence[str]) -> None:
    """Of the user's own code it cannot be known beforehand, and gets the benefit of the doubt."""
    for spec in specs:
        table = catalogue.table(spec)
        own_code = catalogue.kind(spec) == "plug-in" if table else not spec.startswith(PREFIX)
        reasons = table.get("read") in ("zero-shot", "few-shot") or table.get("form") == "reasoning"
        if not (own_code or reasons):
            raise ConfigError(
                f"{spec} gives no rationale for a judge to grade. Have a chat model reason, as in "
                "-c NAME:zero-shot, or leave out --judge to list every dissent."
            )


async def _hear(
    bench: Workbench, desks: Mapping[str, Desk], reader: ManifestReader, rows: Sequence[Row]
) -> list[Heard]:
    """Every checker's verdicts, which are also left in the store for `audit apply`."""
    verdicts: dict[tuple[str, str], dict[str, Verdict]] = {_key(row): {} for row in rows}

    async def ask(spec: str, write: Emit) -> None:
        desk = desks[spec]
        own = [row for row in rows if is_meant_for(desk.checker, row)]
        for row, (verdict, cached) in zip(own, await desk.results(own), strict=True):
            if desk.stopped and not verdict.final:
                raise desk.stopped
            verdicts[_key(row)][desk.checker.name] = verdict
            write((0, row), 0, verdict, cached)

    store = bench.opened_store
    output = RunOutput(store, reader.sources, None, FOLDER_SUFFIX, None)
    with store.guard():
        await together([partial(ask, spec, output.writer(desk.checker)) for spec, desk in desks.items()])
        output.publish(bench.catalogue.shareable_table, {}, [True])
    return [(row, verdicts[_key(row)]) for row in rows]


async def _screened(
    screen: Screen, candidates: Sequence[Candidate]
) -> tuple[list[Candidate], set[tuple[str, str]]]:
    """The candidates with only their dissents that passed, and the rows with one that has no grade."""
    cases = [(found.row, dissent) for found in candidates for dissent in found.dissents]
    for name in dict.fromkeys(dissent.checker for _, dissent in cases if not dissent.rationale):
        log.warning("%s dissents without a rationale. Return Verdict(score=..., text=...) from it.", name)
    grades = await together([partial(screen.grade, *case) for case in cases])
    graded = list(zip(cases, grades, strict=True))
    passed = {(_key(row), dissent.checker) for (row, dissent), grade in graded if grade == "passed"}
    kept = [
        replace(found, dissents=dissents)
        for found in candidates
        if (dissents := [each for each in found.dissents if (_key(found.row), each.checker) in passed])
    ]
    return kept, {_key(row) for (row, _), grade in graded if grade == "pending"}
