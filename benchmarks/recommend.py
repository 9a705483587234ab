"""Whether the promises of `vcheck recommend` hold, by simulation, and what it delivers on real scores.

python benchmarks/recommend.py simulated [--runs 200]
python benchmarks/recommend.py real

The real scores of `nli` and the baselines are those that quality.py leaves in the user's cache folder.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from public_data import DATA, MEDICAL
from quality import STORE

import vcheck
from vcheck.stats.decisions.guarantees import RISK, Targets

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.decision_worlds import World

LEAST_MEAN_MISSED = 0.04
MISSES = Targets(max_missed=0.1)
PRICED = World((1.5, 2.0, 2.8), prices=(0.05, 1, 10))
CASES = [
    ("One checker", World((2.0,)), MISSES),
    ("12 equally good checkers", World((2.0,) * 12), MISSES),
    ("3 checkers and their cascades", PRICED, MISSES),
    (
        "8 checkers and their cascades",
        World((1, 1.5, 2, 2, 2, 2.5, 2.5, 2.5), (0, 0.1, 0.2, 0.5, 1, 2, 5, 9)),
        MISSES,
    ),
    ("Cascades under a cap of $4", PRICED, Targets(max_missed=0.1, max_cost=4)),
    ("Scores in tenths", World(PRICED.skills, PRICED.prices, decimals=1), MISSES),
    ("0/1 checkers that miss 10.2%", World((2.54,) * 3, decimals=0), MISSES),
    ("Correlated pairs", World(PRICED.skills, PRICED.prices, sizes=(2,)), MISSES),
    ("Groups of 1 to 6", World(PRICED.skills, PRICED.prices, sizes=(1, 1, 2, 6)), MISSES),
    ("Every row three times", World(PRICED.skills, PRICED.prices, copies=3), MISSES),
    ("3% of scores lacking", World(PRICED.skills, PRICED.prices, gaps=0.01), MISSES),
    ("Precision 80%, one checker", World((2.0,)), Targets(min_precision=0.8)),
    ("Precision 80%", PRICED, Targets(min_precision=0.8)),
    ("Precision 40% at prevalence 10%", PRICED, Targets(min_precision=0.4, prevalence=0.1)),
    ("Misses 10% and precision 60%", PRICED, Targets(max_missed=0.1, min_precision=0.6)),
]


def line(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def simulated(runs: int) -> bool:
    line("Case", "A plan", "Any promise broken", "Best plan misses", "False alarms", "Is a cascade")
    line(*["---"] * 6)
    met = True
    for title, world, targets in CASES:
        trials = world.trials(targets, runs)
        broken = trials["broken"].sum() / runs
        means = trials[["missed", "false_alarms", "cascade"]].mean()
        line(title, f"{len(trials) / runs:.0%}", f"{broken:.1%}", *(f"{mean:.1%}" for mean in means))
        met &= broken <= RISK + 3 * (RISK * (1 - RISK) / runs) ** 0.5
        # The floor is set for 600 independent answers; groups and ties leave less to go on.
        if targets == MISSES and world.sizes == (1,) and world.decimals is None:
            met &= means["missed"] >= LEAST_MEAN_MISSED
    print("\nTargets:", "met" if met else "MISSED")
    return met


def real_scores() -> Iterator[tuple[str, pd.DataFrame]]:
    table = pd.read_csv(DATA / "faithbench/detector_scores.csv")
    unwanted = table["worst-label"].isin(["Unwanted", "Questionable"]).astype(int)
    scores = (1 - table.loc[:, "HHEMv1":]).assign(id=table.index, group=table["source"], label=unwanted)
    yield (
        "FaithBench, 13 detectors",
        scores.melt(["id", "group", "label"], var_name="checker", value_name="score"),
    )

    table = pd.read_csv(DATA / "halubench/custom_1000samples.csv", dtype={"id": str})
    answers = table[["id"]].assign(group=table["question"], label=(table["label"] == "FAIL").astype(int))
    verdicts = pd.concat(
        pd.read_csv(path, dtype={"id": str}) for path in sorted(DATA.glob("halubench/verdicts/*"))
    )
    verdicts = verdicts.drop_duplicates(["id", "eval_type"])
    scores = verdicts[["id"]].assign(checker=verdicts["eval_type"], score=1 - verdicts["eval_result"])
    yield "HaluBench, 15 detectors", scores.merge(answers)

    for title, datasets in (("Five medical sets", MEDICAL), ("RAGTruth", ["ragtruth"])):
        folders = [STORE / f"{dataset}-test" for dataset in datasets]
        if all(folder.is_dir() for folder in folders):
            # `nli` has scored only the test split, so its groups get new names, to be split afresh.
            records = vcheck.read_scores(*folders)
            yield f"{title}, local", records.assign(split=None, group="again " + records["group"])


def real() -> None:
    line("Scores", "Asked for", "Best plan", "Missed", "False alarms", "Precision")
    line(*["---"] * 6)
    asks: list[dict[str, Any]] = [{}, {"max_missed": 0.1}, {"max_missed": 0.3}, {"min_precision": 0.7}]
    for title, records in real_scores():
        for ask in asks:
            found = vcheck.recommend(records, **ask).to_dict()
            asked = ", ".join(f"{name} {value:.0%}" for name, value in ask.items()) or "nothing"
            if not found["plans"]:
                more = found["labels_needed"]
                line(title, asked, f"none: {more:,} more labels" if more else "none good enough", "", "", "")
                continue
            best = found["plans"][0]
            figures = [best["test"][name] for name in ("missed", "false_alarms", "precision")]
            spans = ("{:.0%} ({:.0%}-{:.0%})".format(each["value"], *each["ci"]) for each in figures)
            line(title, asked, " then ".join(best["checkers"]), *spans)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("simulated", "real"))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    if options.part == "simulated":
        return 0 if simulated(options.runs) else 1
    if DATA.is_dir():
        real()
    else:
        print(f"Skipped: the labelled public data is not at {DATA}; set VCHECK_DATA.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
