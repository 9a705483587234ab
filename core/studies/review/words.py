"""What reviewers are told, on the page and in the spreadsheet alike."""

from vcheck.studies.review.candidates import Candidate
from vcheck.studies.review.log import Cause

RULE = "Go by the passages alone: what they do not say is not supported, even if it is true."
FINDINGS = ("the answer is supported by the passages", "the answer is not fully supported by the passages")
REASONS: dict[Cause, str] = {
    "knowledge": "Needs background knowledge",
    "linguistic": "Vague wording",
    "contextual": "Only implied or incomplete",
    "numerical": "Numbers or rounding",
    "other": "Something else",
}


def objection(case: Candidate) -> str:
    who = f"{len(case.dissents)} automatic checks" if len(case.dissents) > 1 else "An automatic check"
    return f"{who} found that {FINDINGS[not case.row.label]}."


def rationales(case: Candidate) -> list[str]:
    return [dissent.rationale.strip() for dissent in case.dissents if dissent.rationale]


def marked_answer(case: Candidate) -> list[str]:
    """The answer in pieces, of which every second one is doubted."""
    answer, cuts = case.row.text.answer, [0]
    # A check that finds the answer supported is not objecting to any part of it.
    spans = [] if case.row.label else [span for dissent in case.dissents for span in dissent.spans or ()]
    for start, end in sorted((max(start, 0), min(end, len(answer))) for start, end in spans):
        if start < end and len(cuts) > 1 and start <= cuts[-1]:
            cuts[-1] = max(cuts[-1], end)
        elif start < end:
            cuts += [start, end]
    return [answer[start:end] for start, end in zip(cuts, [*cuts[1:], len(answer)], strict=True)]
