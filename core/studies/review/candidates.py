"""The candidates file: manifest lines, each with the case against its label."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec

from vcheck.conversion import manifest_line
from vcheck.manifests.errors import InputError
from vcheck.manifests.rows import BadRow, Row, build_row
from vcheck.manifests.sources import open_sources

CANDIDATES_VERSION = 1


class Dissent(msgspec.Struct, kw_only=True):
    """A checker's verdict that differs from the label."""

    checker: str
    score: float
    rationale: str | None = None
    spans: list[tuple[int, int]] | None = None
    """Character offsets of the doubted parts of the answer."""


class Candidate(msgspec.Struct, kw_only=True):
    row: Row
    """It has a label."""
    doubt: float
    checkers: list[str]
    """All that were asked."""
    dissents: list[Dissent]
    """The strongest first."""


def candidate_line(candidate: Candidate) -> bytes:
    case = {
        "text_hash": candidate.row.text_hash,
        "doubt": candidate.doubt,
        "checkers": candidate.checkers,
        "dissents": candidate.dissents,
    }
    fields = {"v": CANDIDATES_VERSION} | msgspec.json.decode(manifest_line(candidate.row)) | case
    return msgspec.json.encode(fields) + b"\n"


def is_candidate(fields: Any) -> bool:
    """Whether a decoded line comes from `audit find`, and is not a plain manifest's."""
    return isinstance(fields, dict) and "dissents" in fields


def read_candidates(path: str | os.PathLike[str]) -> list[Candidate]:
    """In the file's order. Raises `InputError` at the first line that is not a candidate."""
    (source,) = open_sources(path)
    return list(_candidates(source.entries(), source.name, source.stem))


def _candidates(entries: Iterable[tuple[int, Any]], name: str, stem: str) -> Iterable[Candidate]:
    for line, fields in entries:
        try:
            yield _candidate(fields, stem)
        except (BadRow, msgspec.ValidationError) as problem:
            cause = str(problem).rstrip(".")
            raise InputError(
                f"{name}, line {line}: {cause}. Name a file that `vcheck audit find` wrote."
            ) from None


def _candidate(fields: Any, dataset: str) -> Candidate:
    if isinstance(fields, BadRow):
        raise fields
    if not is_candidate(fields):
        raise BadRow('this is not a candidate, as it has no "dissents"')
    if fields.get("v") != CANDIDATES_VERSION:
        raise BadRow("this is in a form that this vcheck does not know. Upgrade")
    row = build_row(fields, dataset=dataset)
    if row.label is None:
        raise BadRow("a candidate needs a label")
    return msgspec.convert(fields | {"row": row}, Candidate)
