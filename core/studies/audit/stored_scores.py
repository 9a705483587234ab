"""The scores that a manifest's rows already have."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vcheck.engine.store import origin_of
from vcheck.manifests.errors import InputError
from vcheck.manifests.rows import Row
from vcheck.manifests.score_files import read_records
from vcheck.manifests.sources import Source
from vcheck.stats.basics import listed
from vcheck.stats.parts import off_scale

log = logging.getLogger("vcheck")


def files_for(manifest: Source, store: Path) -> list[Path]:
    """Each checker's newest scores file of a whole run on this manifest, or else the store's latest run."""
    origin, files = origin_of(manifest, store), []
    for path in store.glob("*/run.json"):
        try:
            run = json.loads(path.read_bytes())
            files += [
                (entry["finished"], name, path.with_name(entry["file"]))
                for name, entry in run["checkers"].items()
                if run["origin"] == origin
                and "shard" not in run
                and not any(map(entry["options"].get, ("limit", "timing")))
            ]
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            log.warning("%s cannot be read, so the scores beside it are left out.", path)
    newest = {name: file for _, name, file in sorted(files) if file.exists()}
    return list(newest.values()) or ([store] if (store / "latest.json").exists() else [])


def score_table(rows: Sequence[Row], sources: Sequence[str | Path]) -> pd.DataFrame:
    """A column per checker for which 0.5 means something, and a row per row. No score is NaN."""
    places: dict[tuple[str | int | None, str | int], int] = {}
    uses = Counter(row.id for row in rows)
    for place, row in enumerate(rows):
        places[row.dataset, row.id] = places[None, row.id] = place
    columns: dict[str, dict[int, float]] = {}
    for source in sources:
        for record in read_records(source):
            if record.dataset is None and uses[str(record.id)] > 1:
                raise InputError(f"{source}: several data sets have the id '{record.id}'. Add `dataset`.")
            at = places.get((record.dataset, record.id))
            if at is None or record.text_hash not in (None, rows[at].text_hash):
                continue
            # As in `vcheck stats`, an answer with nothing to check counts as not flagged.
            score = {None: record.score, "ok": record.score, "no_score": 0.0}.get(record.status)
            if record.repeat or record.family == "baseline" or not isinstance(score, float):
                continue
            if columns.setdefault(record.checker, {}).setdefault(at, score) != score:
                raise InputError(
                    f"{source}: {record.checker} has two different scores for '{record.id}'. "
                    "Name one run of it with --scores."
                )
    table = pd.DataFrame(columns, index=range(len(rows)), columns=sorted(columns), dtype=float)
    if strangers := off_scale(table):
        log.warning("Left out, as their scores do not run from 0 to 1: %s.", listed(strangers))
    return table.drop(columns=strangers)
