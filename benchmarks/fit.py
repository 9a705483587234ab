"""What `vcheck fit` delivers on the test split, from real checkers' scores.

python benchmarks/fit.py [--splits 20]

FaithBench's and HaluBench's detectors are read from their published scores. `nli` shares its verdicts with
quality.py; the first run of either scores them, which takes about a quarter of an hour on two cores.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from public_data import DATA, DATASETS, MEDICAL
from quality import scored

import vcheck


def faithbench() -> pd.DataFrame:
    table = pd.read_csv(DATA / "faithbench/detector_scores.csv")
    label = table["worst-label"].isin(["Unwanted", "Questionable"]).astype(int)
    wide = (1 - table.loc[:, "HHEMv1":]).assign(id=table.index, group=table["source"], label=label)
    return wide.melt(["id", "group", "label"], var_name="checker", value_name="score")


def halubench() -> pd.DataFrame:
    table = pd.read_csv(DATA / "halubench/custom_1000samples.csv", dtype={"id": str})
    answers = table[["id"]].assign(
        dataset=table["source_ds"], group=table["question"], label=(table["label"] == "FAIL").astype(int)
    )
    files = sorted(DATA.glob("halubench/verdicts/*.csv"))
    verdicts = pd.concat(pd.read_csv(file, dtype={"id": str}) for file in files)
    verdicts = verdicts.drop_duplicates(["id", "eval_type"])
    scores = verdicts[["id"]].assign(checker=verdicts["eval_type"], score=1 - verdicts["eval_result"])
    return scores.merge(answers, on="id")


def local(dataset: str) -> pd.DataFrame:
    """Only the test split, which is divided anew: `nli`'s settings were chosen on dev."""
    records = scored(dataset, "nli", "test")
    return records[records["split"] == "test"]


def cases() -> Iterator[tuple[str, pd.DataFrame]]:
    yield "FaithBench, 13 detectors", faithbench()
    verdicts = halubench()
    yield "HaluBench, 15 detectors", verdicts
    yield "HaluBench, 4 GPT-4o-mini prompts", verdicts[verdicts["checker"].str.contains("4o-mini")]
    sets = {dataset: local(dataset) for dataset in DATASETS}
    yield "RAGTruth, nli and baselines", sets["ragtruth"]
    yield "MedHallu, nli and baselines", sets["medhallu"]
    yield "Five medical sets, nli and baselines", pd.concat([sets[name] for name in MEDICAL])


def divided(records: pd.DataFrame, number: int) -> pd.DataFrame:
    """With no split and renamed groups, `fit` sends another 30% of the groups to dev."""
    return records.assign(split=None, group=f"{number}:" + records["group"].astype(str))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=20)
    splits = parser.parse_args().splits
    if not DATA.is_dir():
        print(f"Skipped: the labelled public data is not at {DATA}; set VCHECK_DATA.")
        return 0

    columns = ["Scores", "Dev / test", "Single", "Blend", "Difference (95% interval)", "Brier", "ECE"]
    columns += ["Mean difference", "Better / cannot tell / worse"]
    print(f"The first of {splits} random splits; the last two columns are over all of them.\n")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    for title, records in cases():
        fits = [vcheck.fit(divided(records, number)).to_dict() for number in range(splits)]
        test, verdicts = fits[0]["test"], Counter(fit["verdict"] for fit in fits)
        cells = [
            title,
            f"{fits[0]['dev']['n']} / {test['n']}",
            f"{test['single_auroc']:.3f} ({fits[0]['single']['checker']})",
            f"{test['auroc']:.3f}",
            "{:+.3f} ({:+.3f} to {:+.3f})".format(test["delta"], *test["ci"]),
            *(f"{test['before'][name]:.3f} to {test['after'][name]:.3f}" for name in ("brier", "ece")),
            f"{np.mean([fit['test']['delta'] for fit in fits]):+.3f}",
            " / ".join(str(verdicts[name]) for name in ("better", "cannot tell", "worse")),
        ]
        print("|", " | ".join(cells), "|", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
