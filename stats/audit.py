"""The numbers of a label audit: how far reviewers agree, and what their corrections do to the checkers."""

import numpy as np
import pandas as pd

from vcheck.stats.basics import HALF, has_both, reaches
from vcheck.stats.ranking import LEAST_SHARE, places
from vcheck.stats.resampling import Panel
from vcheck.stats.thresholds import verdict_metrics


def agreement(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """The share of equal choices, and Cohen's kappa, which is NaN if both only ever made one choice."""
    observed = float(np.mean(first == second))
    chance = float(sum(np.mean(first == choice) * np.mean(second == choice) for choice in np.unique(first)))
    kappa = (observed - chance) / (1 - chance) if chance < 1 else np.nan
    return {"n": len(first), "agreement": observed, "kappa": kappa}


def standings(labels: pd.Series, scores: pd.DataFrame) -> pd.DataFrame:
    """A row per column of `scores`: its measures on the labelled rows that it scored, and its rank.

    The rank goes by macro F1 at 0.5, among the checkers that scored nearly all of those rows.
    """
    labels = labels.dropna()
    table = pd.DataFrame(
        [_measures(labels.to_numpy(), column.to_numpy()) for _, column in scores.loc[labels.index].items()],
        index=scores.columns,
        columns=["n", "macro_f1", "auroc"],
    )
    return table.assign(rank=places(table["macro_f1"].where(table["n"] >= LEAST_SHARE * len(labels))))


def _measures(labels: np.ndarray, scores: np.ndarray) -> tuple[int, float, float]:
    labels, scores = labels[~np.isnan(scores)], scores[~np.isnan(scores)]
    if not has_both(labels):
        return len(labels), np.nan, np.nan
    auroc = Panel(labels, np.arange(len(labels)), [scores]).observed()[0]
    return len(labels), verdict_metrics(labels, reaches(scores, HALF))["macro_f1"], auroc


def lean(scores: pd.Series) -> dict[str, float]:
    """The share of the scored rows that a checker calls supported."""
    known = scores.dropna().to_numpy()
    return {"n": len(known), "supported": float(np.mean(~reaches(known, HALF))) if len(known) else np.nan}
