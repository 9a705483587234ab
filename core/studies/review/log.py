"""The reviews file: every decision and every undo, appended as it is made and never rewritten."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

import msgspec
from filelock import FileLock

from vcheck.manifests.errors import InputError, StoreError

log = logging.getLogger("vcheck")

REVIEWS_VERSION = 1

Cause = Literal["knowledge", "linguistic", "contextual", "numerical", "other"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
Round = Literal[1, 2]
RowKey = tuple[str, str, str]
"""A row's dataset, id and text_hash."""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class _Entry(msgspec.Struct, kw_only=True, frozen=True, tag_field="kind"):
    v: int = REVIEWS_VERSION
    reviewer: str
    at: str = msgspec.field(default_factory=_now)


class _AboutRow(_Entry, kw_only=True, frozen=True):
    dataset: str
    id: str
    text_hash: str
    round: Round = 1

    @property
    def row(self) -> RowKey:
        return self.dataset, self.id, self.text_hash


class Review(_AboutRow, kw_only=True, frozen=True, tag="review"):
    """A decision on a candidate."""

    disputed: Literal[0, 1]
    """The row's label at the time. `correct` says nothing about a row that has the other label by now."""
    correct: bool
    """Whether the dissent is right, and so the label wrong."""
    debatable: bool
    cause: Cause | None = None
    note: str = ""

    @property
    def label(self) -> int | None:
        """The label that the decision implies. A debatable row has none."""
        return None if self.debatable else self.disputed ^ self.correct


class Labelling(_AboutRow, kw_only=True, frozen=True, tag="label"):
    """A decision on an answer alone. No label means that the reviewer could not tell."""

    seed: int | None = None
    """Of the random order. Candidates have none."""
    label: Literal[0, 1] | None
    note: str = ""


class Undo(_AboutRow, kw_only=True, frozen=True, tag="undo"):
    """Withdraws the reviewer's decision on the row in that round."""


class SecondRound(_Entry, kw_only=True, frozen=True, tag="second_round"):
    """The reviewer now learns where others disagree, so their first answers so far can no longer change."""


Decision = Review | Labelling
Entry = Review | Labelling | Undo | SecondRound
_DECODER = msgspec.json.Decoder(Entry)


def default_reviews_path(candidates: Path) -> Path:
    return candidates.with_name(f"{candidates.stem}.reviews.jsonl")


def read_reviews(path: Path) -> list[Review]:
    """The standing decisions on candidates: at most one for each reviewer, row and round."""
    if not path.is_file():
        raise InputError(f"there is no reviews file {path}. Run `vcheck audit review` first.")
    return [decision for decision in ReviewLog(path).standing.values() if isinstance(decision, Review)]


class ReviewLog:
    """The file and what stands in it. Several processes may add to it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.standing: dict[tuple[str, RowKey, Round], Decision] = {}
        """By reviewer, row and round, oldest first."""
        self.closed: set[tuple[str, RowKey]] = set()
        """The first answers that a reviewer has taken into a second round."""
        self.mentioned: set[RowKey] = set()
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), mode=0o600)
        self._stamp: tuple[int, int] | None = None
        self._intact = 0
        self.refresh()

    def refresh(self) -> None:
        """Read the file again if another process has written to it."""
        try:
            if (stamp := self._stamp_now()) == self._stamp:
                return
            lines = self.path.read_bytes().splitlines(keepends=True) if stamp else []
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}.") from None
        self.standing, self.closed, self.mentioned, self._intact = {}, set(), set(), 0
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n") and _is_cut_off(line):
                log.warning("%s, line %d was cut off while being saved, and is left out.", self.path, number)
                break
            if line.strip():
                self._take(_decode(line, f"{self.path}, line {number}"))
            self._intact += len(line)
        self._stamp = stamp

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from writing, with all that they wrote so far read."""
        try:
            with self._lock:
                self.refresh()
                yield
        except OSError as error:
            raise StoreError(
                f"cannot write {self.path}: {error.strerror}. Check the folder's permissions and free space."
            ) from None

    def append(self, entries: Sequence[Entry]) -> None:
        """Returns once the entries are on disk."""
        lines = b"".join(msgspec.json.encode(entry) + b"\n" for entry in entries)
        with self.locked():
            with open(self.path, "a+b", opener=private) as file:
                file.truncate(self._intact)
                file.seek(max(self._intact - 1, 0))
                file.write(lines if file.read(1) in (b"", b"\n") else b"\n" + lines)
                file.flush()
                os.fsync(file.fileno())
                size = file.tell()
            if self._stamp is None:
                _sync_folder(self.path.parent)
            for entry in entries:
                self._take(entry)
            self._intact, self._stamp = size, self._stamp_now()

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, SecondRound):
            self.closed.update((who, row) for who, row, _ in self.standing if who == entry.reviewer)
            return
        self.mentioned.add(entry.row)
        if entry.round == 1:
            self.closed.discard((entry.reviewer, entry.row))
        self.standing.pop((entry.reviewer, entry.row, entry.round), None)
        # A second look rests on the first, so it goes when that changes.
        self.standing.pop((entry.reviewer, entry.row, 2), None)
        if not isinstance(entry, Undo):
            self.standing[entry.reviewer, entry.row, entry.round] = entry

    def _stamp_now(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns


def _decode(line: bytes, where: str) -> Entry:
    try:
        entry: Entry = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{where} is not a saved review ({error}). Mend or delete that line, or name another file."
        ) from None
    if entry.v > REVIEWS_VERSION:
        raise InputError(f"{where} was written by a newer vcheck. Upgrade.")
    return entry


def _is_cut_off(line: bytes) -> bool:
    """Only the start of an entry is: the end of any other file must never be trimmed."""
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # After a power cut, some file systems leave zeros where the last write was going.
        return b'{"kind":"'.startswith(line.rstrip(b"\0")[:9])
    return False


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def _sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its name is on disk too."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
