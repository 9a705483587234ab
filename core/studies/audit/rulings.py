"""From the reviewers' decisions on a row to what becomes of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np

from vcheck.stats.audit import agreement
from vcheck.studies.review.log import CAUSES, Review, RowKey

Outcome = Literal["mislabelled", "confirmed", "ambiguous"]

DISAGREEMENT = "disagreement"
"""The cause of a gray row that no reviewer found debatable."""


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    reviewers: int
    cause: str | None = None


def rulings(reviews: Iterable[Review]) -> dict[RowKey, Ruling]:
    """A row's label is settled only if all who saw it agree, and none finds it debatable."""
    by_row = defaultdict(list)
    for last_words in _last_words(reviews, 2).values():
        for row, review in last_words.items():
            by_row[row].append(review)
    return {row: _ruling(own) for row, own in by_row.items()}


def agreements(reviews: list[Review]) -> Iterator[dict[str, Any]]:
    """For each pair of reviewers, on the rows that both decided, as things stood after each round."""
    for round_ in sorted({review.round for review in reviews}):
        last_words = _last_words(reviews, round_)
        for pair in combinations(sorted(last_words), 2):
            if shared := [row for row in last_words[pair[0]] if row in last_words[pair[1]]]:
                choices = [np.array([_outcome(last_words[name][row]) for row in shared]) for name in pair]
                yield {"round": round_, "reviewers": pair, **agreement(*choices)}


def _last_words(reviews: Iterable[Review], up_to_round: int) -> dict[str, dict[RowKey, Review]]:
    by_reviewer: dict[str, dict[RowKey, Review]] = defaultdict(dict)
    for review in sorted(reviews, key=lambda review: review.round):
        if review.round <= up_to_round:
            by_reviewer[review.reviewer][review.row] = review
    return by_reviewer


def _outcome(review: Review) -> Outcome:
    return "ambiguous" if review.debatable else "mislabelled" if review.correct else "confirmed"


def _ruling(reviews: list[Review]) -> Ruling:
    outcome, *others = {_outcome(review) for review in reviews}
    if not others and outcome != "ambiguous":
        return Ruling(outcome, len(reviews))
    votes = Counter(review.cause or "other" for review in reviews if review.debatable)
    return Ruling("ambiguous", len(reviews), max(CAUSES, key=votes.__getitem__) if votes else DISAGREEMENT)
