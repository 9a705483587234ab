"""What there is to review, in the order in which it is served."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pandas as pd

from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.rows import Row, short_hash
from vcheck.manifests.sources import EXAMPLE_PREFIX, Source, open_sources
from vcheck.stats.clusters import link_answers
from vcheck.studies.review.candidates import Candidate, is_candidate, read_candidates
from vcheck.studies.review.log import RowKey


@dataclass
class Item:
    row: Row
    case: Candidate | None = None
    """The case against the row's label. Without one, the reviewer is asked for a label."""
    given: int | None = None
    """The manifest's own label, which spares the reviewer this row."""

    @cached_property
    def key(self) -> RowKey:
        return self.row.dataset, self.row.id, self.row.text_hash

    @cached_property
    def handle(self) -> str:
        """Its name for reviewers, as an id may give away the label or the system. Never read as a number."""
        return "r" + short_hash(msgspec.json.encode(self.key))


@dataclass
class Material:
    groups: list[list[Item]]
    seed: int | None
    """Of the groups' random order. Candidates keep their own order, and have none."""
    home: Path
    """The input, as far as the names of the files kept beside it go."""
    bad_rows: int = 0


def read_material(files: Sequence[str], *, relabel: bool = False, seed: int = 0, **reading: Any) -> Material:
    """Candidates as they come, or manifests shuffled. With `relabel`, the labels they have are ignored."""
    sources = open_sources(files)
    home = _home(sources)
    with ExitStack() as cleanup:
        for source in sources:
            if source.size is None:
                _park(source, Path(cleanup.enter_context(TemporaryDirectory())))
        audited = [source for source in sources if _holds_candidates(source)]
        if audited and len(sources) > 1:
            raise ConfigError(f"{audited[0].name} holds candidates. Review it on its own.")
        if audited:
            cases = read_candidates(str(audited[0].path))
            return Material([[Item(case.row, None if relabel else case)] for case in cases], None, home)
        reader = ManifestReader(sources, **reading)
        items = [Item(row, given=None if relabel else row.label) for _, row in reader]
    if all(item.given is not None for item in items):
        raise ConfigError(
            "every answer has a label already. Run `vcheck audit find` and review its candidates, "
            "or add --relabel to label a random sample afresh."
        )
    return Material(shuffled_groups(items, seed), seed, home, reader.bad_rows)


def shuffled_groups(items: Sequence[Item], seed: int) -> list[list[Item]]:
    """The clusters that the statistics resample, in an order that owes nothing to that of the input."""

    def lot(name: str) -> bytes:
        return hashlib.sha256(f"review {seed} {name}".encode()).digest()

    links = pd.DataFrame(
        [(item.row.id, item.row.group, item.row.question_hash) for item in items],
        columns=["id", "group", "question_hash"],
    ).reset_index(names="answer")
    clusters: dict[int, list[Item]] = {}
    for cluster, item in zip(link_answers(links).tolist(), items, strict=True):
        clusters.setdefault(cluster, []).append(item)
    groups = [sorted(group, key=lambda item: lot(item.handle)) for group in clusters.values()]
    # One lot each: the best of its members' lots would bring large groups forward.
    return sorted(groups, key=lambda group: lot(min(item.row.group for item in group)))


def _home(sources: Sequence[Source]) -> Path:
    files = (source for source in sources if source.size and not source.name.startswith(EXAMPLE_PREFIX))
    folder = min((Path(source.name).parent for source in files), default=Path())
    return folder / ("+".join(sorted(source.stem for source in sources))[:80] + ".jsonl")


def _park(source: Source, folder: Path) -> None:
    """A pipe can be read only once."""
    copy = folder / source.stem
    with open(source.path or 0, "rb", closefd=bool(source.path)) as pipe:
        copy.write_bytes(pipe.read())
    source.path = copy


def _holds_candidates(source: Source) -> bool:
    if source.path and not source.path.stat().st_size:
        raise InputError(f"{source.name} is empty, so there is nothing to review.")
    with closing(entry for _, entry in source.entries()) as entries:
        return is_candidate(next(entries, None))
