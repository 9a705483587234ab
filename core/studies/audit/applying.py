"""`audit apply`: the clear and the gray manifest, and what they do to the checkers' ranks."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from msgspec.structs import replace

from vcheck.conversion import manifest_line
from vcheck.manifests.drafts import save
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.rows import Row
from vcheck.manifests.score_files import default_store
from vcheck.manifests.sources import open_sources
from vcheck.stats.audit import lean, standings
from vcheck.studies.audit.rulings import Ruling, agreements, rulings
from vcheck.studies.audit.stored_scores import files_for, score_table
from vcheck.studies.review.candidates import read_candidates
from vcheck.studies.review.log import RowKey, default_reviews_path, read_reviews

REPORT_VERSION = 1


class Report(msgspec.Struct, kw_only=True):
    """As JSON, a figure that cannot be had is null."""

    v: int = REPORT_VERSION
    files: dict[str, str]
    rows: int
    bad_rows: int
    mislabelled: int
    confirmed: int
    ambiguous: int
    causes: dict[str, int]
    reviewed_once: int
    """Rows that were ruled on by a single reviewer."""
    stale: int
    """Reviewed rows that are gone from the manifest, or have another text or label by now."""
    unreviewed: int | None
    agreement: list[dict[str, Any]]
    finders: list[str] | None
    """The checkers that chose the candidates. Like `unreviewed`, None without the candidates file."""
    scores: list[str]
    checkers: dict[str, dict[str, Any]]


def apply(
    manifest: str,
    reviews: Path,
    *,
    candidates: Path | None = None,
    scores: Sequence[str] = (),
    out: Path = Path(),
    **reading: Any,
) -> Report:
    """`reading` is for the `ManifestReader`. Nothing is written until all has been read."""
    if default_reviews_path(reviews).is_file():  # the candidates were named, as they are to `audit review`
        candidates, reviews = candidates or reviews, default_reviews_path(reviews)
    decisions = read_reviews(reviews)
    if not decisions:
        raise InputError(f"{reviews} holds no decision on a candidate. Run `vcheck audit review` first.")
    candidates = candidates or _candidates_beside(reviews)
    found = read_candidates(candidates) if candidates else None
    (source,) = sources = open_sources(manifest)
    reader = ManifestReader(sources, imports=(), **reading)
    rows = [row for _, row in reader]

    labels = {_key(row): row.label for row in rows}
    current = [review for review in decisions if labels.get(review.row) == review.disputed]
    if not current:
        raise InputError(
            f"no review in {reviews} fits a row of {source.name}, by data set, id, text and label. "
            "Name the manifest that `vcheck audit find` read, with the same --map and --label-means."
        )
    ruled = rulings(current)
    revised = [_revised(row, ruled.get(_key(row))) for row in rows]
    causes = {at: each.cause for at, row in enumerate(rows) if (each := ruled.get(_key(row))) and each.cause}
    score_files: Sequence[str | Path] = scores or files_for(source, default_store())
    checkers = _compare(rows, revised, causes, score_table(rows, score_files))

    files = {name: out / f"{source.stem}.{name}.jsonl" for name in ("clear", "gray")}
    _spare([source.path, reviews, candidates, *score_files], files.values())
    clear = (row for place, row in enumerate(revised) if place not in causes)
    save(files["clear"], b"".join(map(manifest_line, clear)))
    save(files["gray"], b"".join(manifest_line(revised[place]) for place in causes))
    outcomes = Counter(ruling.outcome for ruling in ruled.values())
    decided = {(review.row, review.disputed) for review in decisions}
    return Report(
        files={name: str(path) for name, path in files.items()},
        rows=len(rows),
        bad_rows=reader.bad_rows,
        mislabelled=outcomes["mislabelled"],
        confirmed=outcomes["confirmed"],
        ambiguous=outcomes["ambiguous"],
        causes=dict(Counter(causes.values()).most_common()),
        reviewed_once=sum(ruling.reviewers == 1 for ruling in ruled.values()),
        stale=len({review.row for review in decisions} - ruled.keys()),
        unreviewed=sum((_key(each.row), each.row.label) not in decided for each in found) if found else None,
        agreement=list(agreements(current)),
        finders=sorted({name for each in found for name in each.checkers}) if found else None,
        scores=list(map(str, score_files)),
        checkers=checkers,
    )


def _key(row: Row) -> RowKey:
    return row.dataset, row.id, row.text_hash


def _candidates_beside(reviews: Path) -> Path | None:
    path = reviews.with_name(reviews.name.replace(".reviews.jsonl", ".jsonl"))
    return path if path != reviews and path.is_file() else None


def _revised(row: Row, ruling: Ruling | None) -> Row:
    """Sentence labels go with the label that they added up to."""
    if not ruling or ruling.outcome == "confirmed":
        return row
    meta = (row.meta or {}) | {"original_label": row.label}
    if row.sentence_labels:
        meta["original_sentence_labels"] = row.sentence_labels
    if ruling.cause:
        return replace(row, label=None, sentence_labels=None, meta=meta | {"cause": ruling.cause})
    return replace(row, label=int(not row.label), sentence_labels=None, meta=meta)


def _compare(
    rows: Sequence[Row], revised: Sequence[Row], causes: Mapping[int, str], scores: pd.DataFrame
) -> dict[str, dict[str, Any]]:
    """By checker, the best on the clear labels first. `causes` has the places of the gray rows."""
    if scores.empty:
        return {}
    original = pd.Series([row.label for row in rows], dtype=float)
    tables = {
        "original": standings(original, scores),
        "clear": standings(pd.Series([row.label for row in revised], dtype=float), scores),
        "gray": standings(original.loc[list(causes)], scores),
    }
    records = {name: table.astype({"rank": "Int64"}).to_dict("index") for name, table in tables.items()}
    gray = scores.loc[list(causes)]
    return {
        checker: {name: records[name][checker] for name in tables}
        | {
            "lean": lean(gray[checker]),
            "lean_by_cause": {cause: lean(part) for cause, part in gray[checker].groupby(causes)},
        }
        for checker in tables["clear"].sort_values("rank", kind="stable").index
    }


def _spare(inputs: Iterable[str | Path | None], outputs: Iterable[Path]) -> None:
    existing = [path for path in inputs if path and os.path.exists(path)]
    for path in outputs:
        if path.exists() and any(map(path.samefile, existing)):
            raise ConfigError(
                f"{path} is an input, and would be overwritten. Name another folder with --out."
            )
