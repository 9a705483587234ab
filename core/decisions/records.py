"""The score records that a decision rests on."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd

from vcheck.decisions.recipe import TRACE_LENGTH, Member
from vcheck.manifests.errors import InputError
from vcheck.results import Place, read_scores, with_labels
from vcheck.scoring import Run
from vcheck.stats import StatsError
from vcheck.stats.decisions.labelled import Labelled

Scores = pd.DataFrame | Run | Place | Sequence[Place]


def records_of(scores: Scores, labels: Place | Sequence[Place] = ()) -> pd.DataFrame:
    """From whatever a caller has: a DataFrame, a run, or what `read_scores` takes."""
    if isinstance(scores, Run):
        scores = scores.files
    if isinstance(scores, pd.DataFrame):
        return with_labels(scores, labels)
    return read_scores(*[scores] if isinstance(scores, str | os.PathLike) else scores, labels=labels)


def member(records: pd.DataFrame, checker: str) -> Member:
    """A checker of these records, as a saved checker names it."""
    hashes = records.reindex(columns=["checker_hash"])[records["checker"] == checker]["checker_hash"].dropna()
    return Member(checker=checker, checker_hash=hashes.iloc[0] if hashes.nunique() == 1 else None)


def made_from(labelled: Labelled) -> str | None:
    """The dev answers, as a saved checker remembers them."""
    hashes = labelled.answers["content"][labelled.dev]
    return None if hashes.isna().any() else " ".join(sorted({each[:TRACE_LENGTH] for each in hashes}))


@contextmanager
def as_input_errors() -> Iterator[None]:
    """The statistics know nothing of `VcheckError`, which is what the public functions raise."""
    try:
        yield
    except StatsError as error:
        raise InputError(str(error)) from None
