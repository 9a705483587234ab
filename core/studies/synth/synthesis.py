"""Chains tried in a seeded order, until enough have passed every check."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from typing import Any

from vcheck.engine.desk import Desk
from vcheck.manifests.rows import Row, short_hash
from vcheck.studies.synth.funnel import Drop, Dropped, Unfinished
from vcheck.studies.synth.leaks import Guess, baseline_guesses, leak_sentence
from vcheck.studies.synth.passages import Passage, Shelf
from vcheck.studies.synth.variants import Variants, distractor_for, vet
from vcheck.studies.synth.writing import Writer
from vcheck.workbench import Workbench, together

REPORT_VERSION = 1
TRIES_PER_CHAIN = 10
"""Bounds the spending on a model or a corpus that yields nothing."""

Outcome = Variants | Drop | None
"""None is a chain left unfinished."""


@dataclass
class Funnel:
    kept: list[Variants] = field(default_factory=list)
    dropped: Counter[Drop] = field(default_factory=Counter)
    unfinished: int = 0
    _seen: set[Collection[str]] = field(default_factory=set)

    @property
    def tried(self) -> int:
        return len(self.kept) + self.dropped.total() + self.unfinished

    def add(self, outcome: Outcome) -> None:
        if outcome is None:
            self.unfinished += 1
        elif isinstance(outcome, Drop):
            self.dropped[outcome] += 1
        elif self._seen & (marks := {outcome.claim, frozenset(hop.evidence for hop in outcome.chain)}):
            self.dropped[Drop.DUPLICATE] += 1
        else:
            self._seen.update(marks)
            self.kept.append(outcome)


@dataclass(frozen=True)
class Synthetic:
    rows: list[Row]
    funnel: Funnel
    guesses: list[Guess]
    passages: int

    @property
    def finding(self) -> str:
        return leak_sentence(self.guesses, len(self.funnel.kept))

    def to_dict(self) -> dict[str, Any]:
        funnel = self.funnel
        return {
            "v": REPORT_VERSION,
            "passages": self.passages,
            "tried": funnel.tried,
            "dropped": {reason.name.lower(): funnel.dropped[reason] for reason in Drop},
            "unfinished": funnel.unfinished,
            "kept": len(funnel.kept),
            "hops": dict(sorted(Counter(str(len(each.chain)) for each in funnel.kept).items())),
            "baselines": [guess._asdict() for guess in self.guesses],
            "finding": self.finding,
        }


async def synthesize(
    bench: Workbench,
    shelves: Sequence[Shelf],
    *,
    model: str,
    checker: str | None,
    count: int,
    hops: range,
    seed: int,
) -> Synthetic:
    """The first `count` chains that pass. Each depends on its first passage alone, never on `count`."""
    writer = await Writer.open(bench, model)
    judge = await bench.checker(checker or f"{model}:zero-shot")
    starts = sorted(
        (
            _Start(short_hash(f"{seed} {passage.key}".encode()), passage, shelf)
            for shelf in shelves
            for passage in shelf.passages
        ),
        key=lambda start: start.group,
    )
    maker, funnel = _Maker(writer, judge, hops), Funnel()
    waiting = islice(starts, TRIES_PER_CHAIN * count)
    # Only duplicates, which show once the chains are in order, make for a further round.
    while outcomes := await maker.make(count - len(funnel.kept) - funnel.unfinished, waiting):
        for outcome in outcomes:
            funnel.add(outcome)
    makers = {"model": model, "checker": judge.checker.name}
    rows = [row for variants in funnel.kept for row in variants.rows(makers)]
    return Synthetic(rows, funnel, baseline_guesses(rows), len(starts))


@dataclass(frozen=True)
class _Start:
    group: str
    passage: Passage
    shelf: Shelf


@dataclass(frozen=True)
class _Maker:
    writer: Writer
    judge: Desk
    hops: range

    async def make(self, wanted: int, waiting: Iterator[_Start]) -> list[Outcome]:
        """A start is taken only for a place still open, so timing never changes which are tried."""
        outcomes: dict[str, Outcome] = {}
        places = iter(range(wanted))

        async def fill_places() -> None:
            for _ in places:
                for start in waiting:
                    try:
                        outcomes[start.group] = await self._variants(start)
                    except Dropped as dropped:
                        outcomes[start.group] = dropped.reason
                        continue
                    except Unfinished:
                        outcomes[start.group] = None
                    break

        # No more at once than the model takes, so that a budget buys whole chains.
        await together([fill_places] * self.writer.desks["fact"].checker.concurrency)
        return [outcomes[group] for group in sorted(outcomes)]

    async def _variants(self, start: _Start) -> Variants:
        chance = Random(start.group)
        aim = range(self.hops[0], chance.choice(self.hops) + 1)
        chain = await self.writer.chain(start.passage, start.shelf, aim)
        removed = chance.choice(chain)
        distractor = distractor_for(removed, chain, start.shelf)
        claim = await self.writer.claim(chain)
        variants = Variants(
            group=start.group,
            split=start.shelf.split,
            chain=chain,
            passages=chance.sample([hop.passage for hop in chain], len(chain)),
            claim=claim,
            removed=removed,
            distractor=distractor,
            edit=await self.writer.contradiction(claim, chain, chance.choice(chain)),
        )
        await vet(variants, self.judge)
        return variants
