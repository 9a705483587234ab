"""Cleaning a manifest as Seo et al. 2025 did: checkable statements, no copies, no duplicates, balance."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from vcheck.clients.prompts import tagged, wordings
from vcheck.clients.tasks import Task, first_object, object_schema
from vcheck.engine.desk import Desk
from vcheck.manifests.checker import Answer
from vcheck.manifests.rows import Row, short_hash
from vcheck.workbench import Workbench

KINDS = ("verifiable", "ambiguous", "unverifiable")


@dataclass(frozen=True, kw_only=True)
class Filters:
    model: str | None = None
    """The chat model that judges verifiability. Without one, that stage is left out."""
    ngram: int = 5
    max_overlap: float | None = 0.8
    balance: bool = False
    per_cell: int | None = None
    seed: int = 0


@dataclass
class Filtered:
    rows: Sequence[Row]
    stages: dict[str, Counter[int | None]] = field(default_factory=dict)
    """The rows left after each stage, by label."""
    notes: list[str] = field(default_factory=list)

    def keep(self, stage: str, rows: Sequence[Row]) -> None:
        self.rows, self.stages[stage] = rows, Counter(row.label for row in rows)


async def filter_rows(bench: Workbench, rows: Sequence[Row], filters: Filters) -> Filtered:
    """The free stages go first, so that no call is paid for a row that they would drop."""
    sorter = await bench.model(filters.model, _task()) if filters.model else None
    result = Filtered(rows)
    result.keep("read", rows)
    result.keep("not a duplicate", _distinct(result))
    if (limit := filters.max_overlap) is not None:
        result.keep("not a copy", [row for row in result.rows if overlap(row.text, filters.ngram) < limit])
    if sorter:
        result.keep("verifiable", await _verifiable(result, sorter))
    if filters.balance or filters.per_cell:
        result.keep("balanced", _balanced(result, filters))
    return result


def overlap(text: Answer, n: int) -> float:
    """The share of the answer's word n-grams that a passage has too. A shorter answer is one n-gram."""
    words = _words(text.answer)
    own = _ngrams(words, n := min(n, len(words)))
    known = {ngram for context in text.contexts for ngram in _ngrams(_words(context), n)}
    return sum(ngram in known for ngram in own) / len(own) if words else 0.0


def _words(text: str) -> list[str]:
    # A number keeps its sign and separators, since "1.5" is not "1,5" and "<5" is not ">5".
    return re.findall(r"(?<!\w)[-−+<>≤≥]?\d+(?:[.,]\d+)*%?|[^\W_]+|[<>≤≥]", text.casefold())


def _ngrams(words: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]


def _distinct(result: Filtered) -> list[Row]:
    """The first of each text, a labelled one if there is one. A text with both labels goes altogether."""
    alike = defaultdict(list)
    for row in result.rows:
        passages = sorted(" ".join(_words(context)) for context in row.text.contexts)
        # The question counts: a bare "Yes." says something else after each.
        parts = (" ".join(_words(row.text.question)), " ".join(_words(row.text.answer)), *passages)
        alike[short_hash("\n".join(parts).encode())].append(row)
    undisputed = [rows for rows in alike.values() if not {0, 1} <= {row.label for row in rows}]
    if disputed := len(alike) - len(undisputed):
        result.notes.append(f"Texts that occur with both labels, and so were dropped: {disputed:,}.")
    return [min(rows, key=lambda row: row.label is None) for rows in undisputed]


def _task() -> Task:
    schema = object_schema(kind={"type": "string", "enum": list(KINDS)})
    system = wordings("filter")["verifiability"]
    return Task(name="verifiability", system=system, max_output_tokens=64, schema=schema, parse=_kind)


def _kind(reply: str) -> str:
    if (kind := str(first_object(reply).get("kind")).strip().lower()) not in KINDS:
        raise ValueError(kind)
    return kind


async def _verifiable(result: Filtered, sorter: Desk) -> list[Row]:
    """The model sees neither the passages nor the label."""
    texts = [row.text for row in result.rows]
    replies = await sorter.complete(
        [
            "\n\n".join(
                [tagged("question", text.question)] * bool(text.question) + [tagged("answer", text.answer)]
            )
            for text in texts
        ]
    )
    kinds = [_kind(reply.text) if reply.text else None for reply in replies]
    if unjudged := kinds.count(None):
        result.notes.append(f"Rows that the model gave no verdict on, and so are not kept: {unjudged:,}.")
    return [row for row, kind in zip(result.rows, kinds, strict=True) if kind == "verifiable"]


def _balanced(result: Filtered, filters: Filters) -> list[Row]:
    """As many of each label in each data set. The draw goes by hash, so the rows' order does not matter."""
    cells = defaultdict(list)
    for row in result.rows:
        cells[row.dataset, row.label].append(row)
    sizes = {dataset: min(len(cells[dataset, label]) for label in (0, 1)) for dataset, _ in list(cells)}
    if lopsided := [dataset for dataset, size in sizes.items() if not size]:
        result.notes.append(f"Dropped for want of both labels: {', '.join(lopsided)}.")
    quota = filters.per_cell or min(filter(None, sizes.values()), default=0)
    chosen: set[tuple[str, str]] = set()
    for (dataset, label), rows in cells.items():
        if label is not None:
            rows.sort(key=lambda row: short_hash(f"{filters.seed} {row.id} {row.text_hash}".encode()))
            chosen.update((dataset, row.id) for row in rows[: min(quota, sizes[dataset])])
    return [row for row in result.rows if (row.dataset, row.id) in chosen]
