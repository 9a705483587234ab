"""How many planted label flips `vcheck audit find` puts in the first tenth of its list.

python benchmarks/audit.py [--seeds 10]

HaluBench's and FaithBench's detectors are read from their published scores. `nli` shares its verdicts with
quality.py; the first run of either scores them, which takes about a quarter of an hour on two cores.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio
import numpy as np
import pandas as pd
from public_data import DATA, MEDICAL, load
from quality import STORE

from vcheck.studies.audit.finding import find
from vcheck.workbench import Workbench

FLIPPED_SHARE = 0.05
FOUR_JUDGES = ("cot_gpt-4o_numsamples1", "cot_3.5sonnet_numsamples1", "lynx", "geval_hallucination")

Rows = list[dict[str, Any]]


def with_scores(texts: pd.DataFrame, faithful: pd.DataFrame) -> tuple[Rows, dict[str, str]]:
    """Rows that carry published scores, and the checker that imports each column of those."""
    keys = {name: f"detector{number}" for number, name in enumerate(faithful)}
    rows = pd.concat([texts, faithful.rename(columns=keys)], axis="columns").to_dict("records")
    return rows, {name: f"import:{key}:high=faithful" for name, key in keys.items()}


def cases() -> Iterator[tuple[str, Rows, list[str]]]:
    table = pd.read_csv(DATA / "halubench/custom_1000samples.csv", dtype={"id": str})
    verdicts = pd.concat(pd.read_csv(path, dtype={"id": str}) for path in DATA.glob("halubench/verdicts/*"))
    wide = verdicts.drop_duplicates(["id", "eval_type"]).pivot(
        index="id", columns="eval_type", values="eval_result"
    )
    texts = table[["id", "question", "answer"]].assign(
        contexts=table["passage"], label=(table["label"] == "FAIL").astype(int)
    )
    rows, specs = with_scores(texts, wide.reindex(table["id"]).reset_index(drop=True))
    yield "HaluBench, 15 detectors", rows, list(specs.values())
    yield "HaluBench, 4 judges", rows, [specs[name] for name in FOUR_JUDGES]
    yield "HaluBench, 1 judge", rows, [specs[FOUR_JUDGES[0]]]

    table = pd.read_csv(DATA / "faithbench/detector_scores.csv")
    unwanted = table["worst-label"].isin(["Unwanted", "Questionable"]).astype(int)
    texts = pd.DataFrame(
        {"id": table.index, "contexts": table["source"], "answer": table["summary"], "label": unwanted}
    )
    rows, specs = with_scores(texts, table.loc[:, "HHEMv1":])
    yield "FaithBench, 13 detectors", rows, list(specs.values())

    rows = [row for dataset in MEDICAL for row in load(dataset) if row["split"] == "test"]
    yield "Five medical sets, nli", rows, ["nli"]


def trial(rows: Rows, specs: list[str], seed: int, store: Path) -> list[float]:
    flips = set(random.Random(seed).sample(range(len(rows)), round(FLIPPED_SHARE * len(rows))))
    planted = [row | {"id": at, "label": row["label"] ^ (at in flips)} for at, row in enumerate(rows)]
    findings = anyio.run(Workbench(store=store).run, lambda bench: find(bench, planted, specs))
    if findings.pending or findings.bad_rows:
        sys.exit("Some rows have no verdict. Run this again to retry them.")
    hits = [int(candidate.row.id) in flips for candidate in findings.candidates]
    tenth = len(hits) // 10
    return [len(flips), len(hits), sum(hits), sum(hits[:tenth]), sum(hits) * tenth / len(hits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    if not DATA.is_dir():
        print(f"Skipped: the labelled public data is not at {DATA}; set VCHECK_DATA.")
        return
    columns = ["Data and checkers", "Rows", "Flips", "List", "Flips in it", "In its first tenth", "By chance"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    for title, rows, specs in cases():
        with tempfile.TemporaryDirectory() as scratch:
            trials = np.array(
                [
                    trial(rows, specs, seed, STORE if specs == ["nli"] else Path(scratch))
                    for seed in range(seeds)
                ]
            )
        flips, length, listed, early, chance = trials.mean(axis=0)
        spread = f"{early:.1f} ({trials[:, 3].min():.0f}-{trials[:, 3].max():.0f})"
        cells = [title, f"{len(rows):,}", f"{flips:.0f}", f"{length:.0f}", f"{listed:.1f}", spread]
        print("|", " | ".join(cells), f"| {chance:.1f} |", flush=True)


if __name__ == "__main__":
    main()
