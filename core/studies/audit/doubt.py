"""Which verdicts dispute a label, and which labels deserve the first look."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from vcheck.manifests.checker import Verdict
from vcheck.manifests.rows import Row
from vcheck.studies.review.candidates import Candidate, Dissent

THRESHOLD = 0.5

Heard = tuple[Row, Mapping[str, Verdict]]
"""A labelled row, and each checker's verdict on it."""


def disputed(heard: Sequence[Heard], checkers: list[str]) -> list[Candidate]:
    """The rows with any dissent, most doubtful first, whatever order they came in.

    Judges that say only 0 or 1 leave many ties. A dissent then counts for more the more seldom its checker
    disputes that label.
    """
    candidates = [found for row, verdicts in heard if (found := _candidate(row, verdicts, checkers))]
    scored = Counter(
        (name, row.label) for row, verdicts in heard for name in verdicts if verdicts[name].score is not None
    )
    dissented = Counter((each.checker, found.row.label) for found in candidates for each in found.dissents)

    def place(candidate: Candidate) -> tuple[float, float, str, str, str]:
        row = candidate.row
        keys = [(dissent.checker, row.label) for dissent in candidate.dissents]
        surprise = math.fsum(math.log(scored[key] / dissented[key]) for key in keys)
        return -candidate.doubt, -surprise, row.text_hash, row.dataset, row.id

    return sorted(candidates, key=place)


def _candidate(row: Row, verdicts: Mapping[str, Verdict], checkers: list[str]) -> Candidate | None:
    def against(score: float) -> float:
        return 1 - score if row.label else score

    scores = {name: verdict.score for name, verdict in verdicts.items() if verdict.score is not None}
    dissents = [
        Dissent(
            checker=name,
            score=score,
            rationale=(verdicts[name].text or "").strip() or None,
            spans=verdicts[name].spans,
        )
        for name, score in scores.items()
        if (score >= THRESHOLD) != row.label
    ]
    if not dissents:
        return None
    dissents.sort(key=lambda dissent: (-against(dissent.score), not dissent.rationale, dissent.checker))
    doubt = round(fmean(map(against, scores.values())), 12)
    return Candidate(row=row, doubt=doubt, checkers=checkers, dissents=dissents)
