"""What `flag` finds: claims, the answers that hold them, and the whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

FLAGS_VERSION = 1

ClaimStatus = Literal["contradicted", "unaddressed", "unsupported", "unverified", "supported"]
AnswerStatus = ClaimStatus | Literal["no_context", "no_claims"]

DOUBTED: tuple[ClaimStatus, ...] = ("contradicted", "unaddressed", "unsupported")
WORST_FIRST: tuple[ClaimStatus, ...] = (*DOUBTED, "unverified", "supported")


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    """`text == contexts[source][start:end]`."""

    source: int
    start: int
    end: int
    text: str


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """`text == answer[start:end]`."""

    start: int
    end: int
    text: str
    status: ClaimStatus
    score: float | None
    cited: tuple[int, ...]
    """Indexes into the contexts. A claim that cites nothing is checked against them all."""
    bad_citations: tuple[str, ...]
    """As written, those that name a source which does not exist."""
    evidence: Evidence | None
    reason: str | None
    """Why there is no score."""

    @property
    def flagged(self) -> bool:
        return self.status in DOUBTED or bool(self.bad_citations)

    @property
    def needs_a_look(self) -> bool:
        return self.flagged or self.status == "unverified"

    def rank(self) -> tuple[float, int]:
        """Lowest for the worst. A score tells a real fault better than a class does."""
        certain = self.bad_citations or (self.flagged and self.score is None)
        return -1.0 if certain else -(self.score or 0.0), WORST_FIRST.index(self.status)

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside its status."""
        if self.bad_citations:
            return [f"{' '.join(self.bad_citations)} names a source that does not exist."]
        return [f"Not checked: {self.reason.rstrip('.')}."] if self.reason else []


class MarkedAnswer(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    dataset: str
    checker: str
    status: AnswerStatus
    """That of its worst claim, unless it had no context or makes no claim."""
    flagged: bool
    question: str
    answer: str
    claims: tuple[Claim, ...]
    contexts: tuple[str, ...]

    @property
    def needs_a_look(self) -> bool:
        return self.flagged or self.status in ("no_context", "unverified")

    def rank(self) -> tuple[int, tuple[float, int], str, str]:
        """Lowest for the worst: flagged, then without context, then unverified, each by its worst claim."""
        tiers = (
            self.flagged and self.status != "no_context",
            self.status == "no_context",
            self.needs_a_look,
            True,
        )
        worst = min((claim.rank() for claim in self.claims), default=(0.0, len(WORST_FIRST)))
        return tiers.index(True), worst, self.dataset, self.id

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(
            msgspec.json.encode(msgspec.structs.replace(self, contexts=()))
        )
        del fields["contexts"]
        return {"v": FLAGS_VERSION, **fields}


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The counts are of every answer read, however few of them `answers` keeps."""

    checker: str
    threshold: float
    rows: int
    flagged: int
    """Answers with a flagged claim."""
    to_review: int
    """Those, and the answers that had no context or have an unverified claim."""
    answer_counts: Mapping[str, int]
    claim_counts: Mapping[str, int]
    bad_citations: int
    """Claims that cite a source which does not exist."""
    bad_rows: int
    """Rows that could not be read. Each was reported to the `vcheck` logger."""
    unfinished: int
    """Calls that failed or found no budget. A rerun tries them again."""
    answers: tuple[MarkedAnswer, ...]
    """Worst first."""

    @property
    def complete(self) -> bool:
        return not (self.bad_rows or self.unfinished)

    def to_dict(self) -> dict[str, Any]:
        return {"v": FLAGS_VERSION, **vars(self), "answers": [answer.to_dict() for answer in self.answers]}

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.claim_counts.items() if count)
        lines = [
            f"{self.checker} flagged {self.flagged:,} of {_counted(self.rows, 'answer')}.",
            f"Claims: {counts or 'none'}.",
        ]
        if self.bad_citations:
            lines.append(f"{_counted(self.bad_citations, 'claim')} cited a source that does not exist.")
        if without := self.answer_counts["no_context"]:
            lines.append(f"{_counted(without, 'answer')} had no context to check against.")
        if self.bad_rows:
            lines.append(f"{_counted(self.bad_rows, 'row')} could not be read.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Flags: {self.flagged:,} of {_counted(self.rows, 'answer')}, by {self.checker}>"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
