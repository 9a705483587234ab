"""The probe's tables: how a generator's measures move when the same questions get another context."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from vcheck.stats.basics import HALF, reaches
from vcheck.stats.resampling import weight_blocks

RESAMPLES = 10_000
MEASURES = ("accuracy", "inference", "ungrounded", "context_similarity", "reference_similarity")
BINS = 5
_BLOCK = 1_000


@lru_cache(maxsize=16)
def _weights(questions: int, seed: int) -> np.ndarray:
    return np.hstack(list(weight_blocks([questions], RESAMPLES, seed, _BLOCK)))


def interval(values: np.ndarray, floor: float, ceiling: float, seed: int) -> tuple[float, float]:
    """95% for the mean of a value per question, by the bootstrap.

    A few questions that agree would give no width at all. So each end comes from the questions and one
    more at that end of the scale. On shares this comes close to the exact binomial interval.
    """
    weights = _weights(len(values) + 1, seed)
    totals, added = np.einsum("q,qr->r", np.sort(values), weights[:-1]), weights[-1].astype(float)
    low = np.quantile(totals + added * min(floor, values.min()), 0.025, method="lower")
    high = np.quantile(totals + added * max(ceiling, values.max()), 0.975, method="higher")
    return float(low / len(weights)), float(high / len(weights))


def condition_table(trials: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    """A row per slice, measure and condition of one generator's trials, which have a `question` each.

    `delta` is the change from the right context, on the questions that have a value under both.
    """
    questions = trials.drop_duplicates("question").set_index("question")
    by_condition = {
        condition: own.set_index("question").reindex(questions.index)[list(MEASURES)].to_numpy(float).T
        for condition, own in _measured(trials).groupby("condition", sort=False)
    }
    rows = []
    for (by, name, chosen), (place, measure) in product(_slices(questions), enumerate(MEASURES)):
        for condition, table in by_condition.items():
            values = table[place, chosen]
            changes = values - (np.nan if condition == "right" else by_condition["right"][place, chosen])
            row: dict[str, Any] = {"by": by, "slice": name, "measure": measure, "condition": condition}
            row["n"], row["mean"], row["ci"] = _estimate(values, 0, seed)
            row["pairs"], row["delta"], row["delta_ci"] = _estimate(changes, -1, seed)
            rows.append(row)
    return [row for row in rows if row["n"]]


def accuracy_by_inference(trials: pd.DataFrame) -> list[dict[str, Any]]:
    """A row per closed type and filled bin. Conditions are pooled, so a question can count three times."""
    judged = trials.dropna(subset=["correct", "inference"])
    inference = judged["inference"].to_numpy(float)
    bins = np.sum([reaches(inference, edge / BINS) for edge in range(1, BINS)], axis=0)
    groups = judged["correct"].astype(float).groupby([judged["type"].to_numpy(), bins]).agg(["size", "mean"])
    return [
        {"type": kind, "bin": [number / BINS, (number + 1) / BINS], "n": n, "accuracy": accuracy}
        for kind, number, n, accuracy in groups.reset_index().itertuples(index=False)
    ]


def _measured(trials: pd.DataFrame) -> pd.DataFrame:
    accuracy, inference = trials["correct"].astype(float), trials["inference"].astype(float)
    # Unjudged wrong answers go with the unjudged right ones, or a failing judge would lower the share.
    known = inference.notna() | (trials["outcome"] == "declined")
    ungrounded = (accuracy * ~reaches(inference.to_numpy(), HALF)).where(known)
    return trials.assign(accuracy=accuracy, ungrounded=ungrounded)


def _slices(questions: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    yield "all", "all", np.ones(len(questions), bool)
    for by in ("level", "type"):
        for name in questions[by].sort_values().unique():
            yield by, name, (questions[by] == name).to_numpy()


def _estimate(
    values: np.ndarray, floor: float, seed: int
) -> tuple[int, float | None, tuple[float, float] | None]:
    known = values[~np.isnan(values)]
    if not len(known):
        return 0, None, None
    return len(known), float(known.mean()), interval(known, floor, 1, seed)
