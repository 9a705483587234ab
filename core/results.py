"""Stored scores as a DataFrame, with the labels that came after them."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import pandas as pd
from msgspec.structs import astuple

from vcheck.manifests.errors import InputError
from vcheck.manifests.label_files import Label, read_labels
from vcheck.manifests.score_files import StoredScore, default_store, read_records

log = logging.getLogger("vcheck")

# As Python objects, records take several times the memory of their columns.
_BATCH = 10_000

Place = str | os.PathLike[str]


def read_scores(*sources: Place, labels: Place | Sequence[Place] = ()) -> pd.DataFrame:
    """Read score records into a DataFrame with a row per record and a column per field.

    A source is a JSONL file, a folder of them, a store (meaning its latest run), or "-" for standard
    input. With none it reads the default store: `$VCHECK_STORE`, else `./vcheck-scores`.

    The labels in `labels`, a labels file or several, take the place of the records' own, and the column
    `drawn` is added: "random", "picked", or null where that is unknown.

    Raises `InputError`, naming the file and line, at the first record that cannot be read.
    """
    records = (astuple(record) for source in sources or [default_store()] for record in read_records(source))
    batches = []
    while batch := list(islice(records, _BATCH)):
        batches.append(pd.DataFrame(batch, columns=StoredScore.__struct_fields__))
    frame = pd.concat(batches, ignore_index=True)
    # A column of nothing but nulls would otherwise hold objects.
    return with_labels(
        frame.astype(dict.fromkeys(["score", "label", "latency_ms", "cost_usd"], float)), labels
    )


def with_labels(frame: pd.DataFrame, files: Place | Sequence[Place]) -> pd.DataFrame:
    """A copy of the records with the labels of these files; of two files, the later counts."""
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        frame = _relabelled(frame, read_labels(file), os.fspath(file))
    return frame


def _relabelled(frame: pd.DataFrame, labels: Sequence[Label], file: str) -> pd.DataFrame:
    columns = frame.reindex(columns=["id", "dataset", "text_hash", "label", "drawn"]).reset_index(drop=True)
    columns = columns.astype(object).where(columns.notna(), None)
    ids = columns["id"].map(str)
    by_id = defaultdict(list)
    for position, _, dataset, text_hash, *_ in columns[ids.isin({label.id for label in labels})].itertuples():
        by_id[ids[position]].append((position, dataset, text_hash))

    chosen: dict[int, Label] = {}
    strays = stale = 0
    for label in labels:
        named = [record for record in by_id[label.id] if _agree(record[1], label.dataset)]
        same_text = [record for record in named if _agree(record[2], label.text_hash)]
        strays += not named
        stale += bool(named and not same_text)
        _require_one_answer(label, same_text, file)
        for position, *_ in same_text:
            if chosen.setdefault(position, label).label != label.label:
                raise InputError(f"{file} gives '{label.id}' two different labels. Keep one.")
    if not labels:
        log.warning("%s holds no labels.", file)
    elif not chosen:
        cause = "their texts have changed since" if stale else "no record has their `dataset` and `id`"
        raise InputError(
            f"None of the labels in {file} fits these scores: {cause}. Check that they go together."
        )
    if strays:
        log.warning(
            "%s: %d of its %d labels are of answers that have no score here.", file, strays, len(labels)
        )
    if stale:
        log.warning("%s: %d labels are left out, since their answers' text has changed.", file, stale)

    values, drawn = columns["label"].tolist(), columns["drawn"].tolist()
    for position, label in chosen.items():
        # "Could not tell" does not undo a label that the record has.
        if label.label is not None or values[position] is None:
            values[position], drawn[position] = label.label, label.drawn
    return frame.assign(
        label=pd.Series(values, frame.index, dtype=float), drawn=pd.Series(drawn, frame.index, dtype=object)
    )


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


def _require_one_answer(
    label: Label, records: Iterable[tuple[int, str | None, str | None]], file: str
) -> None:
    _, datasets, texts = zip(*records, (0, None, None), strict=True)
    for field, values in (("dataset", datasets), ("text_hash", texts)):
        if len(set(values) - {None}) > 1:
            raise InputError(
                f"{file}: several answers have the id '{label.id}'. Add its `{field}` to the label."
            )
