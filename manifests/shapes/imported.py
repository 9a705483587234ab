"""Another tool's own scores: finding them in a row, and turning them the right way up."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from vcheck.manifests.checker import BaseChecker, Verdict
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.labels import direction_of, is_unknown, yes_or_no
from vcheck.manifests.rows import BadRow, ImportedScore, Row
from vcheck.manifests.shapes.known import ScoreRule
from vcheck.manifests.shapes.paths import alternatives, find, first, items_of, single, unpacked

PREFIX = "import:"
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_SPEC = re.compile(rf"import:([^:]+)(?::high=(faithful|hallucinated))?(?::{_NUMBER}\.\.{_NUMBER})?")


@dataclass(eq=False)
class ImportedChecker(BaseChecker):
    """Its verdicts come with the rows, so they are neither asked for nor cached."""

    metric: str
    high: str | None
    scale: tuple[float, float] | None
    kind = "baseline"

    def __post_init__(self) -> None:
        self.name = PREFIX + self.metric
        self.identity = {"type": "import", "metric": self.metric, "high": self.high, "scale": self.scale}

    @classmethod
    def from_spec(cls, spec: str) -> "ImportedChecker":
        match = _SPEC.fullmatch(spec)
        if not match or (match[3] and float(match[3]) >= float(match[4])):
            raise ConfigError(
                f"cannot read '{spec}'. Write import:NAME, then if need be :high=faithful or "
                ":high=hallucinated, then a scale such as :1..5."
            )
        return cls(metric_name(match[1]), match[2], (float(match[3]), float(match[4])) if match[3] else None)

    def vet(self, score: ImportedScore, source: str) -> None:
        if score.value is None:
            return
        if not (self.high or score.high):
            raise ConfigError(
                f"{source} does not say which way '{self.metric}' runs. Say what a high value means: "
                f"-c {self.name}:high=faithful or -c {self.name}:high=hallucinated"
            )
        if self.high and score.high and self.high != score.high:
            raise ConfigError(f"in {source} a high '{self.metric}' means {score.high}. Use -c {self.name}")
        bottom, top = self.scale or score.scale
        if bottom == top or not bottom <= score.value <= top:
            raise ConfigError(
                f"in {source} '{self.metric}' is {score.value:g}, outside {bottom:g}..{top:g}. "
                "End the checker's name with its scale, such as :1..5 or :0..100"
            )

    def verdict(self, row: Row) -> Verdict:
        score = (row.imported or {}).get(self.metric)
        if score is None or score.value is None:
            return Verdict(status="empty", error="the file holds no such score for this row")
        bottom, top = self.scale or score.scale
        share = (score.value - bottom) / (top - bottom)
        return Verdict(score=round(1 - share if (self.high or score.high) == "faithful" else share, 12))


def metric_name(name: str) -> str:
    return re.sub(r"[\s:]+", "_", name.strip().lower())


def scores_in(
    record: dict[str, Any],
    rules: Sequence[ScoreRule],
    wanted: Sequence[str],
    *,
    number_in: Callable[[str, str], float | None],
) -> dict[str, ImportedScore]:
    """Those of a converted manifest, those the rules find, and any other column that is `wanted`."""
    carried = unpacked(record.get("imported"))
    try:
        scores = msgspec.convert(carried if isinstance(carried, dict) else {}, dict[str, ImportedScore])
    except msgspec.ValidationError:
        raise BadRow('"imported" is not as vcheck convert writes it. Rename that field.') from None
    for name, value, rule in verdicts_in(record, rules):
        scores[name] = _score(value, name, rule, number_in)
    for name in wanted:
        if name not in scores and (values := find(record, name)):
            scores[name] = _score(values[0], name, ScoreRule(value=name), number_in)
    return scores


def verdicts_in(record: dict[str, Any], rules: Sequence[ScoreRule]) -> Iterator[tuple[str, Any, ScoreRule]]:
    """A name that comes twice in a row is `NAME-2` the second time."""
    names: list[str] = []
    for rule in rules:
        for key, item in _holders(record, rule):
            path, values = first(item, rule.value)
            name = rule.name or key or single(item, rule.name_at)
            if not isinstance(name, str) or not (path or rule.name_at):
                continue
            names.append(name := metric_name(name))
            failed = single(item, rule.failed) not in (None, False, "", "False", "false", "FALSE")
            count = names.count(name)
            yield name if count == 1 else f"{name}-{count}", values[0] if path and not failed else None, rule


def _holders(record: dict[str, Any], rule: ScoreRule) -> list[tuple[str, Any]]:
    if not rule.each:
        return [("", record)]
    if not rule.name and not rule.name_at:
        table = unpacked(single(record, rule.each.removesuffix(".*")))
        return list(table.items()) if isinstance(table, dict) else []
    return [("", item) for path in alternatives(rule.each) for item in items_of(find(record, path))]


def _score(
    value: Any, name: str, rule: ScoreRule, number_in: Callable[[str, str], float | None]
) -> ImportedScore:
    high = rule.high or rule.highs.get(name)
    if isinstance(value, str) and not is_unknown(value):
        if value in rule.words:
            value = rule.words[value]
        elif (direction := direction_of(value)) is not None and value.lower() not in ("pass", "fail"):
            return ImportedScore(float(direction), "hallucinated")
        else:
            word = {"pass": 1, "fail": 0}.get(value.lower(), yes_or_no(value))
            value = number_in(name, value) if word is None else word
    is_number = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    return ImportedScore(float(value) if is_number else None, high, rule.scale)
