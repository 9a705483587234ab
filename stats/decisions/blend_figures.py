"""How a blend fares on test beside one checker: in ranking, in calibration, and at its threshold."""

import math
from typing import Any

import numpy as np
import pandas as pd

from vcheck.stats.aurocs import Aurocs
from vcheck.stats.basics import has_both
from vcheck.stats.comparisons import FEWEST_FOR_A_VERDICT, too_thin
from vcheck.stats.decisions.stacking import CLIP
from vcheck.stats.parts import bin_numbers

_RESAMPLES = 20_000
_BINS = 10


def prevalence_weights(labels: np.ndarray, prevalence: float | None) -> np.ndarray:
    """They sum to 1, and those of the hallucinated answers to `prevalence`."""
    found = labels.mean()
    wanted = found if prevalence is None else prevalence
    return np.asarray(np.where(labels == 1, wanted / found, (1 - wanted) / (1 - found)) / len(labels))


def measure(
    answers: pd.DataFrame, pair: pd.DataFrame, threshold: float, prevalence: float | None
) -> dict[str, Any] | None:
    """On the answers that both the blend and the single checker scored."""
    both = pair.notna().all(axis="columns")
    answers, pair = answers[both], pair[both]
    labels = answers["label"].to_numpy()
    aurocs = Aurocs(answers, pair, "single", _RESAMPLES, seed=0) if has_both(labels) else None
    if aurocs is None or not aurocs.averaged:
        return None
    per_dataset, macro = aurocs.tables()
    levels = (
        pd.concat([per_dataset, macro.assign(dataset="")])
        .set_index(["dataset", "checker"])["auroc"]
        .to_dict()
    )
    differences = aurocs.comparisons(())
    differences["thin"] = too_thin(differences)

    def figures(row: dict[Any, Any]) -> dict[str, Any]:
        name = "" if row["family"] == "macro" else row["dataset"]
        return {
            "n": row["n"],
            "hallucinated": row["hallucinated"],
            "auroc": levels[name, "blend"],
            "single_auroc": levels[name, "single"],
            "delta": row["delta"],
            "ci": None if math.isnan(row["ci_low"]) else [row["ci_low"], row["ci_high"]],
        }

    *datasets, overall = differences.to_dict("records")
    weights, flags = prevalence_weights(labels, prevalence), pair["blend"].to_numpy() >= threshold
    flagged, caught = weights @ flags, weights @ (flags * labels)
    return figures(overall) | {
        **_verdict(overall),
        "datasets": {row["dataset"]: figures(row) for row in datasets if row["dataset"] in aurocs.averaged},
        "unpaired": int((~both).sum()),
        "before": _calibration(labels, pair["single"].to_numpy(), weights),
        "after": _calibration(labels, pair["blend"].to_numpy(), weights),
        "flag_rate": float(flagged),
        "precision": float(caught / flagged) if flagged else None,
        "recall": float(caught / (weights @ labels)),
    }


def _verdict(difference: dict[Any, Any]) -> dict[str, Any]:
    """Where it cannot tell, also how many more labels would show a gain of `USUAL_MARGIN`."""
    if not difference["thin"] and (difference["ci_low"] > 0 or difference["ci_high"] < 0):
        return {"verdict": "better" if difference["delta"] > 0 else "worse", "labels_needed": None}
    n, hallucinated = difference["n"], difference["hallucinated"]
    fewest = min(hallucinated, n - hallucinated, difference["clusters"])
    needed = max(n * (FEWEST_FOR_A_VERDICT / fewest - 1), np.nan_to_num(difference["labels_needed"]))
    return {"verdict": "cannot tell", "labels_needed": math.ceil(needed)}


def _calibration(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> dict[str, float] | None:
    """None for scores that are no probabilities."""
    if scores.min() < 0 or scores.max() > 1:
        return None
    given = np.where(labels == 1, scores, 1 - scores).clip(CLIP, 1 - CLIP)
    return {
        "brier": float(weights @ (scores - labels) ** 2),
        "log_loss": float(weights @ -np.log(given)),
        "ece": float(np.abs(np.bincount(bin_numbers(scores, _BINS), weights * (labels - scores))).sum()),
    }
