"""Fitting a blend on dev, and measuring it once on test against the checker that was best on dev."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vcheck.stats.basics import has_both
from vcheck.stats.decisions.blend_figures import measure, prevalence_weights
from vcheck.stats.decisions.labelled import Labelled
from vcheck.stats.decisions.stacking import FOLDS, Evidence, Stack, out_of_fold, varies
from vcheck.stats.errors import StatsError
from vcheck.stats.parts import note_on
from vcheck.stats.resampling import Panel
from vcheck.stats.scoreboard import COVERED

FEWEST_TO_FIT = 10
_UNFINISHED = ("error", "skipped")
_HINDSIGHT = "With hindsight, which flatters them, these rank the test answers better than the blend: {}."


@dataclass(frozen=True)
class Blending:
    members: list[str]
    stack: Stack
    threshold: float
    usd_per_1000: dict[str, float | None]
    single: str
    single_reversed: bool
    dev: dict[str, Any]
    test: dict[str, Any] | None
    """None when test lacks a class."""
    test_scores: pd.DataFrame
    """dataset, id and score."""
    notes: list[str]


def blend(labelled: Labelled, prevalence: float | None = None) -> Blending:
    if prevalence is not None and not 0 < prevalence < 1:
        raise StatsError(f"A prevalence cannot be {prevalence}. Use a share, such as 0.1 for 10%.")
    dev = labelled.dev
    _require_labels(labelled.answers, dev)
    members = [name for name in labelled.checkers if varies(labelled.scores[name].to_numpy()[dev])]
    if not members:
        raise StatsError("No checker's scores vary on the dev split. Score its answers, or try another.")
    statuses, scores, answers = labelled.statuses[members], labelled.scores[members], labelled.answers
    evidence = Evidence(
        scores.to_numpy(), statuses.to_numpy(), answers["label"].to_numpy(), answers["cluster"].to_numpy()
    )
    # A saved blend decides nothing until a rerun mends these, so neither does this one.
    finished = ~statuses.isin(_UNFINISHED).any(axis="columns").to_numpy()
    scored = finished & scores.notna().any(axis="columns").to_numpy()
    training = dev & scored
    _require_labels(answers, training, f"{(dev & ~scored).sum():,} dev answers lack scores: score again, or ")

    train = evidence.where(training)
    stack, held_out = Stack.learn(train, prevalence), out_of_fold(train, prevalence)
    threshold = _best_threshold(train.labels, held_out, prevalence_weights(train.labels, prevalence))
    datasets = answers["dataset"].to_numpy()
    singles = {name: _single_auroc(train, at, datasets[training]) for at, name in enumerate(members)}
    single = max(members, key=lambda name: abs(singles[name] - 0.5))
    backward = singles[single] < 0.5

    blended = np.where(scored, stack.scores(evidence), np.nan)
    # `no_score` counts as not flagged, as in `analyze`.
    blank = statuses == "no_score"
    own = 1 - scores[single] if backward else scores[single]
    pair = pd.DataFrame(
        {
            "blend": np.where(blank.all(axis="columns"), 0.0, blended),
            "single": own.mask(blank[single], min(0.0, own.min())),
        }
    )
    test = measure(answers[~dev], pair[~dev], threshold, prevalence)
    paired = ~dev & pair.notna().all(axis="columns").to_numpy()
    luckier = [
        f"{name} ({auroc:.3f})"
        for at, name in enumerate(members)
        if test
        and name != single
        and (auroc := _single_auroc(evidence.where(paired), at, datasets[paired])) > test["auroc"]
    ]
    costs = 1000 * labelled.costs[members].where(statuses.isin(COVERED)).mean()
    return Blending(
        members=members,
        stack=stack,
        threshold=threshold,
        usd_per_1000={name: _number(costs[name]) for name in members},
        single=single,
        single_reversed=backward,
        dev={
            "n": len(train.labels),
            "hallucinated": int(train.labels.sum()),
            "auroc": _macro_auroc(train.labels, held_out, datasets[training]),
            "single_auroc": max(singles[single], 1 - singles[single]),
        },
        test=test,
        test_scores=answers[["dataset", "id"]].assign(score=blended)[~dev],
        notes=[*labelled.notes, *_notes(labelled, members, finished, scored), *note_on(luckier, _HINDSIGHT)],
    )


def _require_labels(answers: pd.DataFrame, training: np.ndarray, otherwise: str = "") -> None:
    """With each class in a cluster per fold, every training set has both, the inner ones too."""
    by_label = answers[training].groupby("label")["cluster"].agg(["size", "nunique"])
    sizes, clusters = by_label.reindex([1, 0], fill_value=0).to_numpy().T
    enough = min(sizes.min() / FEWEST_TO_FIT, clusters.min() / FOLDS)
    if enough >= 1:
        return
    # With none of a class, the labels so far do not tell how many it takes to find one.
    amount = (
        f"about {math.ceil(len(answers) * (1 / enough - 1)):,}" if enough else f"at least {FEWEST_TO_FIT}"
    )
    raise StatsError(
        f"Not enough labels: {otherwise}get {amount} more. The dev split needs {FEWEST_TO_FIT} answers of "
        f"each class, from {FOLDS} groups or more. It has {sizes[0]:,} hallucinated from {clusters[0]:,}, "
        f"and {sizes[1]:,} supported from {clusters[1]:,}."
    )


def _notes(labelled: Labelled, members: list[str], finished: np.ndarray, scored: np.ndarray) -> list[str]:
    def having(*statuses: str) -> list[str]:
        counts = labelled.statuses[members].isin(statuses).sum()
        return [f"{name} ({count:,})" for name, count in counts.items() if count]

    idle = [name for name in labelled.checkers if name not in members]
    unscored = int((finished & ~scored).sum())
    return [
        *note_on(idle, "Left out, with no scores or only one value on dev: {}."),
        *note_on(
            having(*_UNFINISHED),
            "Answers with an error or a skipped call are left out; `vcheck score` mends them: {}.",
        ),
        *note_on(
            having("missing"),
            "Some answers have no record or a null score, and were blended without it: {}. "
            "A saved blend asks every member, and may then do otherwise.",
        ),
        *([f"Answers that no member scored, and so the blend does not: {unscored:,}."] if unscored else []),
    ]


def _macro_auroc(labels: np.ndarray, scores: np.ndarray, datasets: np.ndarray) -> float:
    """The mean over the data sets that have both classes; with none, over all answers as one."""
    parts = [at for at in (datasets == name for name in np.unique(datasets)) if has_both(labels[at])]
    panels = [Panel(labels[at], labels[at], [scores[at]]) for at in parts or [np.full(len(labels), True)]]
    return float(np.mean([panel.observed()[0] for panel in panels]))


def _single_auroc(evidence: Evidence, column: int, datasets: np.ndarray) -> float:
    """An answer that it did not score gets its median, so that it cannot win on a few easy ones."""
    scores = evidence.scores[:, column]
    known = scores[~np.isnan(scores)] if varies(scores) else np.zeros(1)
    filler = np.where(evidence.statuses[:, column] == "no_score", known.min(), np.median(known))
    return _macro_auroc(evidence.labels, np.where(np.isnan(scores), filler, scores), datasets)


def _best_threshold(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The best F1. It lies midway between two scores, since refitting on all of dev moves them a little."""
    values, level = np.unique(scores, return_inverse=True)
    flagged, caught = (np.bincount(level, own)[::-1].cumsum()[::-1] for own in (weights, weights * labels))
    best = int(np.argmax(caught / (flagged + caught[0])))
    return float(f"{(values[best - 1] + values[best]) / 2:.4g}") if best else 0.0


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
