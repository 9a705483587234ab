"""`vcheck.flag`: every claim of every answer marked, a block of rows at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import anyio

from vcheck.api import blocking
from vcheck.catalogue import CheckerSpec
from vcheck.decisions.flags import WORST_FIRST, AnswerStatus, Claim, Flags, MarkedAnswer
from vcheck.decisions.marking import Cutoffs, has_text, mark
from vcheck.engine.combined import leaves
from vcheck.engine.desk import Desk
from vcheck.engine.keys import is_meant_for
from vcheck.manifests.checker import Answer, Verdict
from vcheck.manifests.drafts import save
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.reader import ManifestReader
from vcheck.manifests.rows import Row
from vcheck.manifests.shapes.imported import ImportedChecker
from vcheck.manifests.sources import open_sources
from vcheck.workbench import Workbench

THRESHOLD = 0.5
VETO, WRITTEN_VETO = 0.85, 0.9
"""A confidence that a model writes out runs higher than a computed one."""
PAGE_ANSWERS = 200
BLOCK = 256

_NOT_ITS_DATA = Verdict(status="skipped", error="its data set is not among the checker's `datasets`")


@dataclass(kw_only=True)
class Flagging:
    """One run. `top` answers are kept, or all; `emit` is given every block of them, in the input's order."""

    reader: ManifestReader
    checker: CheckerSpec | None
    threshold: float
    top: int | None
    emit: Callable[[Sequence[MarkedAnswer]], None] = lambda _: None

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise ConfigError("the threshold must be above 0 and at most 1.")

    async def run(self, bench: Workbench) -> Flags:
        spec = next(iter(bench.catalogue.default_readers), "nli") if self.checker is None else self.checker
        desk = await bench.checker(spec)
        if any(isinstance(leaf, ImportedChecker) for leaf in leaves([desk.checker])):
            raise ConfigError("an imported score cannot be asked about a claim. Name a checker that runs.")
        cutoffs = Cutoffs(self.threshold, WRITTEN_VETO if desk.checker.family == "written" else VETO)
        answer_counts = dict.fromkeys((*WORST_FIRST, "no_context", "no_claims"), 0)
        claim_counts: dict[str, int] = dict.fromkeys(WORST_FIRST, 0)
        totals: Counter[str] = Counter()
        kept: list[MarkedAnswer] = []
        rows = (row for _, row in self.reader)
        while block := await anyio.to_thread.run_sync(_next_block, rows, abandon_on_cancel=True):
            marked = await _mark_all(desk, block, cutoffs)
            self.emit(marked)
            for answer in marked:
                answer_counts[answer.status] += 1
                totals.update(flagged=answer.flagged, to_review=answer.needs_a_look)
                for claim in answer.claims:
                    claim_counts[claim.status] += 1
                    totals["bad_citations"] += bool(claim.bad_citations)
            kept += marked
            if self.top is not None:
                kept = sorted(kept, key=MarkedAnswer.rank)[: self.top]
        return Flags(
            checker=desk.checker.name,
            threshold=self.threshold,
            rows=self.reader.rows,
            flagged=int(totals["flagged"]),
            to_review=int(totals["to_review"]),
            answer_counts=answer_counts,
            claim_counts=claim_counts,
            bad_citations=totals["bad_citations"],
            bad_rows=self.reader.bad_rows,
            unfinished=bench.unfinished,
            answers=tuple(sorted(kept, key=MarkedAnswer.rank)),
        )


def vet_page(path: str | os.PathLike[str] | None) -> None:
    """In `--html a.jsonl b.jsonl` the page's name was forgotten, and a manifest would be lost."""
    if path and Path(path).is_file() and Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise ConfigError(f"the page would replace {path}. Name a file that ends in .html.")


def save_page(flags: Flags, path: str | os.PathLike[str], top: int | None) -> None:
    from vcheck.pages.flag import render_flags

    save(path, render_flags(flags, top or PAGE_ANSWERS).encode())


async def flag_async(
    manifests: str | os.PathLike[str] | Iterable[Any],
    checker: CheckerSpec | None = None,
    *,
    threshold: float = THRESHOLD,
    top: int | None = None,
    html: str | os.PathLike[str] | None = None,
    limit: int | None = None,
    map: Mapping[str, str] | None = None,
    config: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
    device: Literal["auto", "cuda", "cpu"] = "auto",
    budget: float | None = None,
) -> Flags:
    """Mark each claim of each answer, against the sources it cites or else all of them.

    Args:
        manifests: A path, a list of paths, one row as a dict, an iterable of rows, or a DataFrame.
        checker: As for `score`. With none, the first of the configured default: `nli`.
        threshold: A claim that scores this or more is flagged.
        top: Keep only the worst so many answers. With none all are kept, and the page shows 200.
        html: Where to write the page.

    The other arguments are those of `score`.

    Raises:
        VcheckError: The run could not start, or not go on. A bad row or a failed call raises nothing:
            see the result's `complete`.
    """
    for name, value in (("top", top), ("limit", limit), ("concurrency", concurrency)):
        if value is not None and value < 1:
            raise ConfigError(f"{name} must be at least 1.")
    vet_page(html)
    flagging = Flagging(
        reader=read_answers(manifests, limit, map), checker=checker, threshold=threshold, top=top
    )
    bench = Workbench(config=config, store=store, budget=budget, concurrency=concurrency, device=device)
    flags = await bench.run(flagging.run)
    if html:
        save_page(flags, html, top)
    return flags


flag = blocking(flag_async)


def read_answers(manifests: Any, limit: int | None, map: Mapping[str, str] | None) -> ManifestReader:
    """Labels play no part, so a column of them that is hard to read stops nothing."""
    return ManifestReader(open_sources(manifests), limit=limit, map={"label": "", **(map or {})})


def _next_block(rows: Iterator[Row]) -> list[Row]:
    return list(islice(rows, BLOCK))


async def _mark_all(desk: Desk, rows: Sequence[Row], cutoffs: Cutoffs) -> list[MarkedAnswer]:
    """The rows go in step, so that each round of their questions reaches the checker as one list."""
    markings = [mark(row.text, cutoffs) for row in rows]
    questions = {place: next(marking) for place, marking in enumerate(markings)}
    claims: dict[int, list[Claim]] = {}
    meant = [is_meant_for(desk.checker, row) for row in rows]
    while questions:
        asked: list[Answer] = [text for place, own in questions.items() if meant[place] for text in own]
        verdicts = iter(await desk.ask(asked))
        for place, own in list(questions.items()):
            try:
                questions[place] = markings[place].send(
                    [next(verdicts) if meant[place] else _NOT_ITS_DATA for _ in own]
                )
            except StopIteration as end:
                claims[place] = end.value
                del questions[place]
    return [_marked(row, claims[place], desk.checker.name) for place, row in enumerate(rows)]


def _marked(row: Row, claims: Sequence[Claim], checker: str) -> MarkedAnswer:
    status: AnswerStatus = "no_claims"
    if not has_text(row.text.contexts):
        status = "no_context"
    elif claims:
        status = min((claim.status for claim in claims), key=WORST_FIRST.index)
    return MarkedAnswer(
        id=row.id,
        dataset=row.dataset,
        checker=checker,
        status=status,
        flagged=any(claim.flagged for claim in claims),
        question=row.text.question,
        answer=row.text.answer,
        claims=tuple(claims),
        contexts=row.text.contexts,
    )
