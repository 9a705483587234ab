"""A dry run: what each checker has left to do, and what that will take. Nothing is called."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec

from vcheck.clients.remote import RemoteChecker
from vcheck.engine.cache import Cache
from vcheck.engine.keys import identity_hash, input_key, is_meant_for, verdict_without_call
from vcheck.engine.lane import Item
from vcheck.engine.timing import TimedChecker
from vcheck.manifests.checker import Answer, BaseChecker, Verdict
from vcheck.manifests.ids import HashSet

ROWS_AT_ONCE = 256
CALIBRATION_ROWS = 500
MEASURES = ("input_tokens", "output_tokens", "cost_usd", "latency_ms")


@dataclass(frozen=True)
class Forecast:
    """None is unknown."""

    checker: str
    cached: int
    to_score: int
    calls: int | None
    tokens: float | None
    usd: float | None
    seconds: float | None
    calibrated: bool
    """Whether cached verdicts corrected the estimate."""


def forecast(
    rows: Iterable[Item],
    checkers: Sequence[BaseChecker],
    cache: Cache | None,
    since: Mapping[str, float],
    repeats: int,
) -> list[Forecast]:
    estimates = [_Estimate(checker, cache, since[checker.name], repeats) for checker in checkers]
    stream = iter(rows)
    while some := list(islice(stream, ROWS_AT_ONCE)):
        for estimate in estimates:
            estimate.add(some)
    return [estimate.result(estimates) for estimate in estimates]


class _Estimate:
    """Guesses from the size of each request, then scales by how such guesses did on cached rows."""

    def __init__(self, checker: BaseChecker, cache: Cache | None, since: float, repeats: int) -> None:
        self._checker, self._cache, self._since, self._repeats = checker, cache, since, repeats
        self._hash = identity_hash(checker)
        inner = checker.checker if isinstance(checker, TimedChecker) else checker
        self._remote = inner if isinstance(inner, RemoteChecker) else None
        self._seen = HashSet()
        self._cached = self._to_score = self._calibrated_on = 0
        self._left: Counter[str] = Counter()
        self._guessed: Counter[str] = Counter()
        self._observed: Counter[str] = Counter()

    def add(self, items: Sequence[Item]) -> None:
        texts = [
            row.text
            for _, row in items
            if is_meant_for(self._checker, row) and not verdict_without_call(self._checker, row)
        ]
        keys = [input_key(self._checker, text) for text in texts]
        first = [self._seen.add(hash(key)) for key in keys]
        for repeat in range(self._repeats):
            known = self._cache.find(self._hash, keys, repeat, 0) if self._cache else {}
            fresh = (
                self._cache.find(self._hash, keys, repeat, self._since)
                if self._cache and self._since
                else known
            )
            for key, text, is_first in zip(keys, texts, first, strict=True):
                if key in known and is_first and self._calibrated_on < CALIBRATION_ROWS:
                    self._calibrate(text, known[key])
                if key in fresh or not is_first:
                    self._cached += 1
                else:
                    self._to_score += 1
                    self._left.update(self._guess(text))

    def result(self, everyone: Sequence["_Estimate"]) -> Forecast:
        busy = self._scaled("latency_ms")
        seconds = None if busy is None else busy / 1000 / self._checker.concurrency
        if self._remote:
            account = self._remote.caller.account
            sharing = [
                other for other in everyone if other._remote and other._remote.caller.account is account
            ]
            seconds = max(
                seconds or 0.0,
                sum(other._left["calls"] for other in sharing) / account.request_rate,
                sum(other._left["units"] or other._tokens() for other in sharing) / account.volume_rate,
                sum(other._scaled("latency_ms") or 0.0 for other in sharing) / 1000 / account.concurrency,
            )
        return Forecast(
            checker=self._checker.name,
            cached=self._cached,
            to_score=self._to_score,
            calls=self._left["calls"] if self._remote else None,
            tokens=self._tokens() if "input_tokens" in self._left else None,
            usd=0.0 if self._checker.free else self._scaled("cost_usd"),
            seconds=seconds,
            calibrated=bool(self._calibrated_on),
        )

    def _guess(self, text: Answer) -> Counter[str]:
        if not self._remote:
            return Counter()
        requests = self._remote.requests(text)
        tariff = self._remote.service.tariff
        guess: Counter[str] = Counter()
        for request in () if isinstance(requests, Verdict) else requests:
            usage = self._remote.caller.expected_usage(request, msgspec.json.encode(request.payload))
            figures = {
                "calls": 1,
                "units": usage.units,
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "cost_usd": tariff and tariff.cost(usage),
                "latency_ms": self._remote.usual_seconds * 1000,
            }
            guess.update({name: value for name, value in figures.items() if value is not None})
        return guess

    def _calibrate(self, text: Answer, verdict: Verdict) -> None:
        if verdict.status != "ok":
            return
        self._calibrated_on += 1
        guess = self._guess(text)
        for measure in MEASURES:
            if (observed := getattr(verdict, measure)) is not None:
                self._observed[measure] += observed
                self._guessed[measure] += guess[measure]
                self._guessed[f"answers with {measure}"] += 1

    def _scaled(self, measure: str) -> float | None:
        if not self._to_score:
            return 0.0
        if self._guessed[measure]:
            return self._left[measure] * self._observed[measure] / self._guessed[measure]
        if answers := self._guessed[f"answers with {measure}"]:
            return self._to_score * self._observed[measure] / answers
        return self._left.get(measure)

    def _tokens(self) -> float:
        return (self._scaled("input_tokens") or 0.0) + (self._scaled("output_tokens") or 0.0)
