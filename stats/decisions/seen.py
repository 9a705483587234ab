"""Keeping a saved checker from being judged on the answers that it was made from."""

import numpy as np
import pandas as pd


def seen_by_record(frame: pd.DataFrame, rows: pd.Series) -> np.ndarray:
    """The `details.seen` of the records at these positions: 1, 0, or NaN where one does not say."""
    details = frame.reindex(columns=["details"])["details"].to_numpy()[rows]
    said = [detail.get("seen") if isinstance(detail, dict) else None for detail in details]
    return np.array([flag if isinstance(flag, bool) else np.nan for flag in said], dtype=float)


def stand_ins(clusters: np.ndarray, wanted: int) -> np.ndarray:
    """Clusters drawn at random to hold `wanted` of these answers, or half of them if that is fewer."""
    numbers, sizes = np.unique(clusters, return_counts=True)
    order = np.random.default_rng(0).permutation(len(numbers))
    return np.asarray(numbers[order][sizes[order].cumsum() <= min(wanted, len(clusters) / 2)])
