"""What a checker is given, what it gives back, and the protocol between the two."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

import msgspec

Status = Literal["ok", "no_score", "refused", "too_long", "empty", "error", "skipped"]
Class = Literal["faithful", "unsupported", "contradicted"]
CLASSES: tuple[Class, ...] = ("faithful", "unsupported", "contradicted")
Family = Literal["computed", "untrained", "written", "cloud", "baseline"]


class Answer(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """The text to check. It has no id and no label, so no verdict can depend on them."""

    answer: str
    contexts: tuple[str, ...]
    question: str = ""
    sentences: tuple[str, ...] | None = None
    """The manifest's own split of `answer`. Sentence scores must then be parallel to it."""


def joined(passages: Sequence[str]) -> str:
    """Several passages as the one premise that some checkers take: numbered blocks."""
    if len(passages) == 1:
        return passages[0]
    return "\n\n".join(f"[{number}] {passage}" for number, passage in enumerate(passages, 1))


class Verdict(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A checker's finding on one answer. Scores run from 0 to 1, and high means hallucinated."""

    status: Status = "ok"
    score: float | None = None
    sentence_scores: list[float] | None = None
    spans: list[tuple[int, int]] | None = None
    """Character offsets of the doubted parts of the answer."""
    classes: dict[str, float] | None = None
    """Probabilities of `faithful`, `unsupported` and `contradicted`."""
    model: str | None = None
    provider: str | None = None
    latency_ms: float | None = None
    in_flight: int | None = None
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None
    """Why there is no score. It reaches shared files, so it never quotes the user's text."""
    details: dict[str, float | int | bool] | None = None
    """Figures peculiar to this checker."""
    text: str | None = None
    """What a chat model wrote, such as its rationale. No score record holds it."""
    raw: str | None = None
    """The service's reply. Only the private cache keeps it."""

    @property
    def final(self) -> bool:
        """Whether asking again would be pointless."""
        return self.status not in ("error", "skipped")


def totals(parts: Sequence[Verdict]) -> dict[str, Any]:
    """The latency, cost and tokens of verdicts got one after another. One unknown makes its sum unknown."""
    figures = {
        name: [getattr(part, name) for part in parts]
        for name in ("latency_ms", "cost_usd", "input_tokens", "output_tokens")
    }
    return {name: None if None in values else sum(values) for name, values in figures.items()}


@runtime_checkable
class Checker(Protocol):
    """Anything that turns answers into verdicts. It may also have the attributes of `BaseChecker`."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> Mapping[str, Any]:
        """Everything that can change a verdict, as JSON values. It keys the cache and is shared."""

    async def check(self, answers: Sequence[Answer]) -> Sequence[Verdict]:
        """One verdict per answer, in order. Must not block the event loop."""


class BaseChecker:
    """A checker with the defaults that the runner assumes."""

    name: str
    identity: Mapping[str, Any]
    family: Family | None = None
    concurrency: int = 1
    """How many calls of `check` may run at once."""
    batch_size: int = 1
    """The most answers that one call of `check` is given."""
    reads_question: bool = True
    reads_sentences: bool = True
    """What a checker does not read is no part of its cache key."""
    datasets: Sequence[str] | None = None
    """If given, rows of other data sets get no record."""
    variant_of: str | None = None
    kind: str = "custom"
    """The catalogue's word for it. It sets these three."""

    def prepare(self) -> None:
        """Get ready, once and in a worker thread, or raise `ConfigError`. It may complete `identity`."""

    @property
    def free(self) -> bool:
        return self.kind in ("baseline", "local")

    def plan(self) -> None:
        """Get as ready as a dry run needs: with no key and no model."""

    def spent_usd(self) -> float | None:
        """All it has spent, if it keeps count; else its verdicts' costs are added up."""
        return None

    async def check(self, answers: Sequence[Answer]) -> Sequence[Verdict]:
        raise NotImplementedError
