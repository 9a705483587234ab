"""Held-out quality before and after `vcheck train`, on public data and sized for one CPU core.

python benchmarks/training.py nli | causal

The model is kept in the user's cache folder, so an interrupted run resumes. Delete it to train again.
"""

import json
import subprocess
import sys
from typing import Any

from common import VCHECK
from platformdirs import user_cache_path
from public_data import DATA, load

from vcheck.manifests.datasets.building import build

FOLDER = user_cache_path("vcheck", appauthor=False) / "benchmarks" / "training"
OPTIONS = {
    "nli": "--hold-out test --layers 4 --epochs 2 --batch-size 4",
    "causal": "--base HuggingFaceTB/SmolLM2-135M-Instruct --batch-size 2 --learning-rate 3e-4 --hold-out 0.3",
}
SHORTEST_CLAIMS = 48
CONCLUSIONS = {
    "SUPPORT": "The passage supports it.",
    "CONTRADICT": "The passage rules it out.",
    "NOT_ENOUGH_INFO": "The passage leaves it open.",
}


def scifact_with_reasoning() -> list[dict[str, Any]]:
    """No teacher is needed: a template quotes the first sentence that SciFact's experts gave as evidence."""
    files = [DATA / "scifact" / name for name in ("claims_dev.jsonl", "corpus.jsonl")]
    claims, corpus = ([json.loads(line) for line in file.read_bytes().splitlines()] for file in files)
    abstracts = {str(paper["doc_id"]): paper["abstract"] for paper in corpus}
    evidence = {
        f"scifact-{claim['id']}": abstracts[paper][rationales[0]["sentences"][0]].strip()
        for claim in claims
        for paper, rationales in claim["evidence"].items()
    }
    rows = sorted(build("scifact", files).sets["scifact"], key=lambda row: len("".join(row["contexts"])))
    for row in rows:
        quote = evidence.get(row["id"])
        said = f'The passage says: "{quote}"' if quote else "The passage says nothing on the matter."
        conclusion = CONCLUSIONS[row["meta"]["original_label"]]
        row["meta"]["reasoning"] = f"{said}\nThe answer claims: {row['answer']}\n{conclusion}"
    return rows[:SHORTEST_CLAIMS]


def main(recipe: str) -> int:
    if not DATA.is_dir():
        print(f"Skipped: the labelled public data is not at {DATA}; set VCHECK_DATA.")
        return 0
    # Of the larger medical sets, the one whose labels an answer's length does not give away.
    rows = load("halubench-pubmedqa") if recipe == "nli" else scifact_with_reasoning()
    command = [VCHECK, "train", recipe, "-", "--out", FOLDER / recipe, "--store", FOLDER / "store"]
    manifest = "".join(json.dumps(row) + "\n" for row in rows)
    return subprocess.run([*command, *OPTIONS[recipe].split()], input=manifest, text=True).returncode


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in OPTIONS:
        sys.exit(f"usage: training.py {' | '.join(OPTIONS)}")
    sys.exit(main(sys.argv[1]))
