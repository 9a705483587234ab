"""How well `vcheck flag` finds the sentences that the annotators of public sets marked.

python benchmarks/flag.py [SET...] [--checker nli] [--split dev]

It shares the cache of quality.py, so an interrupted run resumes.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd
from public_data import DATA, load
from quality import STORE

import vcheck
from vcheck.manifests.sentences import split_sentences

SETS = ("ragtruth", "ragbench-covidqa")
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def labelled_sentences(row: dict[str, Any]) -> Iterator[tuple[int, int, bool]]:
    """RAGBench labels its own sentences. In RAGTruth one is wrong if a marked span touches it."""
    if "sentence_labels" in row:
        end = 0
        for sentence, label in zip(row["sentences"], row["sentence_labels"], strict=True):
            if (start := row["answer"].find(sentence, end)) >= 0:
                end = start + len(sentence)
                if label is not None:
                    yield start, end, bool(label)
    else:
        for _, start, end in split_sentences(row["answer"]):
            yield start, end, any(first < end and start < last for first, last in row["meta"]["spans"])


def sentences(dataset: str, checker: str, split: str, store: str) -> pd.DataFrame:
    """A sentence that was not taken for a claim counts as not flagged."""
    rows = {row["id"]: row for row in load(dataset) if row["split"] == split}
    flags = vcheck.flag(list(rows.values()), checker, store=store)
    if not flags.complete:
        sys.exit(f"Some claims of {dataset} have no verdict. Run this again to retry them.")
    found = []
    for answer in flags.answers:
        for start, end, wrong in labelled_sentences(rows[answer.id]):
            claims = [claim for claim in answer.claims if claim.start < end and start < claim.end]
            score = max((1 if claim.bad_citations else claim.score or 0 for claim in claims), default=0)
            found.append((wrong, score, any(claim.status == "contradicted" for claim in claims)))
    return pd.DataFrame(found, columns=["wrong", "score", "contradicted"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", nargs="*", default=SETS, metavar="SET", help=", ".join(SETS))
    parser.add_argument("--checker", default="nli")
    parser.add_argument("--split", choices=("test", "dev"), default="test")
    parser.add_argument("--store", default=str(STORE))
    options = parser.parse_args()
    if not DATA.is_dir():
        print(f"Skipped: the labelled public data is not at {DATA}; set VCHECK_DATA.")
        return
    for dataset in options.datasets:
        table = sentences(dataset, options.checker, options.split, options.store)
        wrong = table["wrong"]
        print(f"\n{dataset}, {options.split}: {len(table):,} sentences, {wrong.sum():,} marked")
        print("flagged at    count  precision  recall     F1  unmarked flagged")
        picks = {f"{threshold}": table["score"] >= threshold for threshold in THRESHOLDS}
        for name, flagged in (picks | {"contradicted": table["contradicted"]}).items():
            f1 = 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())
            figures = f"{wrong[flagged].mean():11.2f}{flagged[wrong].mean():8.2f}{f1:7.2f}"
            print(f"{name:<13}{flagged.sum():6}{figures}{flagged[~wrong].mean():18.3f}", flush=True)


if __name__ == "__main__":
    main()
