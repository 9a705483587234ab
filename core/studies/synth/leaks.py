"""Whether a baseline, which understands nothing, can guess the labels."""

from collections.abc import Sequence
from typing import NamedTuple

from vcheck.baselines import LengthChecker, NovelWordsChecker
from vcheck.manifests.rows import Row

FEWEST_CHAINS = 10
"""With fewer, a bootstrap interval is too narrow to trust."""
NEGATIVES = ("all", "unsupported", "contradicted")


class Guess(NamedTuple):
    baseline: str
    negatives: str
    auroc: float
    ci: tuple[float, float]
    leak: bool
    """The interval leaves out 0.5. A baseline that is reliably wrong gives the label away too."""


def baseline_guesses(rows: Sequence[Row]) -> list[Guess]:
    """The faithful rows against all negatives and against each kind, with a chain resampled as one."""
    if len({row.group for row in rows}) < FEWEST_CHAINS:
        return []
    import pandas as pd

    from vcheck.stats import analyze

    baselines = (LengthChecker("length"), NovelWordsChecker("novel-words"))
    records = pd.DataFrame(
        [
            (baseline.name, row.id, row.group, row.label, (row.meta or {})["class"], baseline.score(row.text))
            for baseline in baselines
            for row in rows
        ],
        columns=["checker", "id", "group", "label", "kind", "score"],
    )
    guesses = []
    for negatives in NEGATIVES:
        chosen = records if negatives == "all" else records[records["kind"].isin(["faithful", negatives])]
        for name, found in analyze(chosen).to_dict()["checkers"].items():
            low, high = found["macro"]["ci"]
            guesses.append(
                Guess(name, negatives, found["macro"]["auroc"], (low, high), not low <= 0.5 <= high)
            )
    return guesses


def leak_sentence(guesses: Sequence[Guess], chains: int) -> str:
    if not guesses:
        return (
            f"It takes {FEWEST_CHAINS} chains, not {chains}, to tell whether a baseline can guess the label."
        )
    if not (leaks := [guess for guess in guesses if guess.leak]):
        reach = max(max(guess.ci[1], 1 - guess.ci[0]) for guess in guesses)
        return (
            f"Neither baseline is shown to guess the label: at most AUROC {reach:.2f}, in either direction."
        )
    worst = max(leaks, key=lambda guess: abs(guess.auroc - 0.5))
    negatives = "negative" if worst.negatives == "all" else worst.negatives
    return (
        f"The label leaks: {worst.baseline} tells {negatives} from faithful rows with AUROC "
        f"{worst.auroc:.2f}, where chance is 0.50. A checker must do better than that to show anything here."
    )
