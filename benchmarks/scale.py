"""The rates that docs/scale.md rests on: the driver's CPU per answer, bytes per verdict, and merging."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from common import VCHECK, judge, measure, write_config, write_manifest

FEW, MANY, SHARDS = 100, 20_100, 4
MERGED_REPEATS = 10
# As much as a local model's verdict holds, for no work.
FUNCTION = """
import vcheck

async def check(answer):
    score = 1 / len(answer.answer)
    return vcheck.Verdict(
        score=score, sentence_scores=[score] * 3, model="maker/a-model-with-a-name-of-the-usual-size@6f5cf0a",
        latency_ms=431.25, cost_usd=0.0, input_tokens=410,
    )
"""


def drive(manifest: str, options: str) -> None:
    """Print this process's own CPU, which leaves out Ray's other processes."""
    import vcheck

    with tempfile.TemporaryDirectory(dir=".") as store:
        assert vcheck.score(manifest, **json.loads(options), store=store).complete
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(usage.ru_utime + usage.ru_stime)


def cpu_per_row(folder: Path, title: str, **options: object) -> None:
    few, many = (
        float(
            subprocess.check_output([sys.executable, __file__, f"{n}.jsonl", json.dumps(options)], cwd=folder)
        )
        for n in (FEW, MANY)
    )
    # The short run takes start-up out of the long one.
    print(f"Driver's CPU, {title}: {(many - few) / (MANY - FEW) * 1e6:.0f} µs a row", flush=True)


def print_sizes(store: Path, title: str, verdicts: int) -> None:
    cache = (store / "cache.sqlite").stat().st_size
    records = sum(file.stat().st_size for file in store.glob("*/*.jsonl"))
    print(f"Bytes per verdict, {title}: cache {cache / verdicts:.0f}, scores file {records / verdicts:.0f}")


def merging(folder: Path) -> None:
    stores = [f"shard{number}" for number in range(SHARDS)]
    for number, store in enumerate(stores):
        flags = ["--repeat", MERGED_REPEATS, "--shard", f"{number}/{SHARDS}", "--store", store]
        assert not measure([VCHECK, "score", f"{MANY}.jsonl", "-c", "mine.py", *flags], cwd=folder).status
    run = measure([VCHECK, "merge", *stores, "--store", "merged"], cwd=folder)
    assert not run.status
    verdicts = MANY * MERGED_REPEATS
    print(f"Merging {verdicts:,} verdicts: {run.cpu / verdicts * 1e6:.0f} µs of CPU each, {run.wall:.1f} s")
    print_sizes(folder / "merged", "local", verdicts)


def main(folder: Path) -> None:
    for count in (FEW, MANY):
        write_manifest(folder / f"{count}.jsonl", count)
    (folder / "mine.py").write_text(FUNCTION)
    cpu_per_row(folder, "on Ray", checkers="mine.py", engine="ray")
    cpu_per_row(folder, "passing over other shards' rows", checkers="mine.py", shard="0/1000000")
    with judge() as url:
        write_config(folder, url, concurrency=64)
        cpu_per_row(folder, "remote judge", checkers="judge")
        assert not measure([VCHECK, "score", f"{MANY}.jsonl", "-c", "judge"], cwd=folder).status
    print_sizes(folder / "vcheck-scores", "remote judge", MANY)
    merging(folder)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        drive(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
