"""Which rows a model is trained on, which are held out, and what each of them teaches a chat model."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vcheck.clients import reasoning
from vcheck.clients.prompts import fill
from vcheck.conversion import manifest_line
from vcheck.manifests.checker import CLASSES, Class
from vcheck.manifests.errors import ConfigError, InputError, suggestion
from vcheck.manifests.rows import Row, short_hash

STYLES: dict[str, reasoning.Style] = {"direct": "direct", "reasoning": "zero-shot"}
"""The reading that each target teaches."""
_CLASS_NAMES: dict[str, Class] = {
    **{name: name for name in CLASSES},
    **dict(zip(("entailment", "neutral", "contradiction"), CLASSES, strict=True)),
}
_SCIFACT_NAMES = dict(zip(("SUPPORT", "NOT_ENOUGH_INFO", "CONTRADICT"), CLASSES, strict=True))
_LAST_BRACKETS = re.compile(r"(.*?)[*_`]*\[[^\[\]]*\][^\[\]]*", re.DOTALL)


@dataclass
class Split:
    train: list[Row] = field(default_factory=list)
    held_out: list[Row] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    """By cause."""

    def digest(self) -> str:
        digest = hashlib.sha256()
        for rows in (self.train, self.held_out):
            digest.update(b"\n")
            for row in rows:
                digest.update(manifest_line(row))
        return digest.hexdigest()[:16]

    def require_both(self) -> None:
        if not (self.train and self.held_out):
            causes = "".join(f"; {count:,} {cause}" for cause, count in self.dropped.items())
            raise InputError(
                f"{len(self.train):,} rows are left to train on and {len(self.held_out):,} to hold out"
                f"{causes}. Both are needed: add labelled rows of more groups, or change the options."
            )


def split_rows(rows: Iterable[Row], hold_out: float | str, only: Sequence[str] = ()) -> Split:
    """`hold_out` is a share of the groups, or "test". Neither the seed nor `only` moves a held-out row."""
    rows = sorted(rows, key=lambda row: (row.dataset, row.id))
    datasets = {row.dataset for row in rows}
    if unknown := next((name for name in only if name not in datasets), None):
        raise ConfigError(f"--only: no row is of the data set '{unknown}'. {suggestion(unknown, datasets)}")
    split, rest = Split(), []
    for row in rows:
        if not (row.text.answer.strip() and any(map(str.strip, row.text.contexts))):
            split.dropped["with no answer or no source"] += 1
        elif row.label is None:
            split.dropped["with no label"] += 1
        elif row.split == "test" if isinstance(hold_out, str) else _draw(row.group) < hold_out:
            split.held_out.append(row)
        else:
            rest.append(row)

    texts, groups = {row.text_hash for row in split.held_out}, {row.group for row in split.held_out}
    asked_in: dict[str | None, set[str]] = {}
    for row in split.held_out:
        asked_in.setdefault(row.question_hash, set()).add(row.dataset)
    for row in rest:
        # Within a data set its groups decide: every row there may ask for a summary in the same words.
        asked_elsewhere = row.question_hash and asked_in.get(row.question_hash, set()) - {row.dataset}
        if only and row.dataset not in only:
            split.dropped["left out by --only"] += 1
        elif row.text_hash in texts or row.group in groups or asked_elsewhere:
            split.dropped["sharing a group, question or text with a held-out row"] += 1
        else:
            split.train.append(row)
    split.require_both()
    return split


def _draw(group: str) -> float:
    return int(short_hash(f"held out: {group}".encode()), 16) / 16**16


class Lesson(NamedTuple):
    verdict: Class
    reasoning: str
    """Empty where there is none that ends on the verdict."""

    def reply(self, target: str) -> str:
        return reasoning.reply(self.verdict, self.reasoning if target == "reasoning" else "")


def classes_of(row: Row) -> Sequence[Class]:
    """Those that the row may be of. A bare label 1 leaves two."""
    stated, by_label = _stated_class(row), CLASSES[1:] if row.label else CLASSES[:1]
    # An audit corrects the label and not the class.
    return [stated] if stated in by_label else by_label


def _stated_class(row: Row) -> Class | None:
    meta = row.meta or {}
    if meta.get("class") in (None, ""):
        return _SCIFACT_NAMES.get(str(meta.get("original_label")))
    if (named := str(meta["class"]).lower()) not in _CLASS_NAMES:
        advice = suggestion(named, _CLASS_NAMES)
        raise InputError(f"Row {row.id} of {row.dataset} has the meta.class {named[:30]!r}. {advice}")
    return _CLASS_NAMES[named]


def own_reasoning(row: Row) -> str:
    written = (row.meta or {}).get("reasoning") or ""
    if not isinstance(written, str):
        raise InputError(f"The meta.reasoning of row {row.id} of {row.dataset} is no text. Make it a string.")
    return written.strip()


def lesson_of(row: Row, trace: str) -> Lesson:
    """A trace that names no verdict is taken to argue for the row's, unless the label overrules that."""
    possible = classes_of(row)
    if (ended_on := reasoning.class_named(trace)) is None:
        return Lesson(possible[0], trace if _stated_class(row) in (None, *possible) else "")
    if ended_on in possible and (match := _LAST_BRACKETS.fullmatch(trace)):
        return Lesson(ended_on, match[1].strip())
    return Lesson(possible[0], "")


def chat_of(row: Row, target: str) -> list[dict[str, str]]:
    """What a served model is sent under the target's reading."""
    style = STYLES[target]
    lead = [{"role": turn.role, "content": turn.text} for turn in reasoning.lead(style)]
    return [*lead, {"role": "user", "content": fill(reasoning.template(style), row.text)}]
