"""Whether the intervals and gates of `vcheck rate` keep their word, on simulated and on real scores.

python benchmarks/rate.py [--runs 2000]
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from common import verdict
from public_data import DATA

from vcheck.stats.decisions.rates import Outcomes, chance_of_draw, estimate_change, estimate_rate


@dataclass(frozen=True)
class World:
    rate: float = 0.2
    labels: int = 300
    answers: int = 6000
    separation: float = 2.0
    """How many standard deviations higher a hallucinated answer scores: 2 is an AUROC of 0.92."""
    bias: float = 0.0
    yes_or_no: bool = False
    group: int = 1
    whole_groups: bool = True

    def noise(self, rng: np.random.Generator) -> np.ndarray:
        """Standard normal, with 70% of its variance shared within a group."""
        shared = rng.standard_normal(self.answers // self.group).repeat(self.group)
        return 0.7**0.5 * shared + 0.3**0.5 * rng.standard_normal(self.answers)

    def draw(self, rng: np.random.Generator, hardness: np.ndarray | None = None) -> Outcomes:
        truth = (self.noise(rng) if hardness is None else hardness) < NormalDist().inv_cdf(self.rate)
        latent = self.separation * truth + self.noise(rng) + self.bias
        place = np.arange(self.answers)
        drawn = (place if self.whole_groups else rng.permutation(place)) < self.labels
        scores = (latent > 0) * 1.0 if self.yes_or_no else 1 / (1 + np.exp(-latent))
        return outcomes(truth, drawn, scores, place // self.group)


def outcomes(truth: np.ndarray, drawn: np.ndarray, scores: np.ndarray, clusters: np.ndarray) -> Outcomes:
    return Outcomes(np.where(drawn, truth, np.nan), np.zeros(len(truth), bool), scores, clusters)


SELDOM_WRONG = World(0.1, 100, separation=3.7, bias=-2.9, yes_or_no=True)
WORLDS = {
    "good but biased checker": World(),
    "useless checker": World(separation=0),
    "rate 3%, 50 labels": World(0.03, 50),
    "rate 10%, 50 labels": World(0.1, 50),
    "rate 1%, 300 labels": World(0.01),
    "20 labels": World(labels=20),
    "yes-or-no checker that is seldom wrong, 100 labels": SELDOM_WRONG,
    "the same, groups of 5": replace(SELDOM_WRONG, group=5),
    "groups of 5": World(group=5),
    "groups of 5, rate 3%": World(0.03, group=5),
    "groups of 20": World(group=20),
    "groups of 5, labelled in part": World(group=5, whole_groups=False),
    "300 answers, all labelled": World(answers=300),
}
# The old version, the new one, and how alike a question's two answers are (None: separate traffic).
CHANGES = {
    "equal, the checker's bias differs": (World(), World(bias=-1), 0.8),
    "equal, separate traffic": (World(), World(bias=-1), None),
    "2 points worse, no answer better": (World(0.05), World(0.07), 1.0),
    "2 points worse, 100 labels": (World(0.03, 100), World(0.05, 100), 0.8),
    "2 points worse, separate, 100 labels": (World(0.03, 100), World(0.05, 100), None),
    "2 points worse, groups of 5": (World(0.1, group=5), World(0.12, group=5), 0.8),
    "flag rate 2 points higher, 500 answers": (World(0.1, 500, 500), World(0.12, 500, 500), 1.0),
}


def summary(intervals: list[Any], truth: float) -> dict[str, float]:
    """With a gate set at the truth, `passes` and `fails` are its two errors."""
    low, high = np.array(intervals).T
    passes, fails = (high < truth).mean(), (low > truth).mean()
    return {"covers": 1 - passes - fails, "passes": passes, "fails": fails, "width": (high - low).mean()}


def labels_alone(sample: Outcomes) -> Outcomes:
    drawn = ~np.isnan(sample.values)
    return Outcomes(
        sample.values[drawn], sample.unknown[drawn], np.zeros(drawn.sum()), sample.clusters[drawn]
    )


def one_version(samples: Iterator[Outcomes], truth: float) -> dict[str, float]:
    intervals, alone, warned = [], [], []
    for sample in samples:
        intervals.append(estimate_rate(sample).interval())
        alone.append(estimate_rate(labels_alone(sample)).interval())
        warned.append(chance_of_draw(sample.scores, ~np.isnan(sample.values), sample.clusters) < 0.01)
    found = summary(intervals, truth)
    return found | {
        "of labels alone": found["width"] / summary(alone, truth)["width"],
        "warns": np.mean(warned),
    }


def two_versions(old: World, new: World, alike: float | None, rng: np.random.Generator) -> Any:
    hardness = old.noise(rng)
    before = old.draw(rng, hardness)
    if alike is None:
        before = replace(before, clusters=before.clusters + old.answers)
    share = alike or 0
    after = new.draw(rng, share * hardness + (1 - share**2) ** 0.5 * new.noise(rng))
    return estimate_change(after, before).interval()


def real_scores() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    table = pd.read_csv(DATA / "halubench/custom_1000samples.csv", dtype={"id": str})
    verdicts = pd.concat(pd.read_csv(path, dtype={"id": str}) for path in DATA.glob("halubench/verdicts/*"))
    judge = verdicts[verdicts["eval_type"] == "cot_gpt-4o_numsamples1"].drop_duplicates("id").set_index("id")
    scores = 1 - judge["eval_result"].astype(float).reindex(table["id"])
    yield "HaluBench, GPT-4o", (table["label"] == "FAIL").to_numpy(), scores.fillna(scores.mean()).to_numpy()
    table = pd.read_csv(DATA / "faithbench/detector_scores.csv")
    unwanted = table["worst-label"].isin(["Unwanted", "Questionable"])
    yield "FaithBench, HHEMv1", unwanted.to_numpy(), 1 - table["HHEMv1"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000)
    runs, rng = range(parser.parse_args().runs), np.random.default_rng(0)

    rates = {name: one_version((w.draw(rng) for _ in runs), w.rate) for name, w in WORLDS.items()}
    place = np.arange(6000)
    for name, truth, scores in real_scores() if DATA.is_dir() else ():
        traffic = (rng.integers(len(truth), size=len(place)) for _ in runs)
        samples = (outcomes(truth[rows], place < 300, scores[rows], place) for rows in traffic)
        rates[name] = one_version(samples, truth.mean())
    changes = {
        name: summary([two_versions(old, new, alike, rng) for _ in runs], new.rate - old.rate)
        for name, (old, new, alike) in CHANGES.items()
    }
    for table in (rates, changes):
        print(pd.DataFrame(table).T.round(3).to_string(), end="\n\n")

    main_case, least = rates["good but biased checker"], 0.95 - 3 * (0.95 * 0.05 / len(runs)) ** 0.5
    every = [*rates.values(), *changes.values()]
    met = [
        verdict("lowest coverage", min(case["covers"] for case in every), at_least=round(least, 3)),
        verdict("most false passes", max(case["passes"] for case in every), at_most=0.05),
        verdict("width against the labels alone", main_case["of labels alone"], at_most=0.8),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
