"""Who has what left to review, the rules for deciding, and the labels that follow from the decisions."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec

from vcheck.manifests.errors import ConfigError, InputError, VcheckError
from vcheck.manifests.label_files import Label, read_labels, write_labels
from vcheck.studies.review.items import Item, Material
from vcheck.studies.review.log import (
    Decision,
    Entry,
    Labelling,
    Review,
    ReviewLog,
    Round,
    SecondRound,
    Undo,
    default_reviews_path,
)

log = logging.getLogger("vcheck")


class Refused(VcheckError):
    """A decision that cannot be taken, in words for the reviewer."""


class Queue:
    """`limit` is how many answers each reviewer is asked for; the last group is completed."""

    def __init__(
        self,
        material: Material,
        reviews: Path | None = None,
        labels: Path | None = None,
        limit: int | None = None,
    ) -> None:
        self.material = material
        self.log = ReviewLog(reviews or default_reviews_path(material.home))
        self.labels_path = labels or material.home.with_suffix(".labels.jsonl")
        self.items = {item.handle: item for item in chain.from_iterable(material.groups)}
        self.auditing = any(item.case for item in self.items.values())
        self._served: list[Item] = []
        for group in material.groups:
            if limit is None or len(self._served) < limit:
                self._served += (item for item in group if item.given is None)
        self._check_files()

    def reviewers(self) -> list[str]:
        return sorted({reviewer for reviewer, _, _ in self.log.standing})

    def known_as(self, name: str) -> str:
        """The name as it was first spelled, so that Ann and ann are one reviewer."""
        name = " ".join(name.split())
        if not name or not name.isprintable():
            raise ConfigError("a reviewer needs a name in plain letters, as in --reviewer ann.")
        return next((known for known in self.reviewers() if known.casefold() == name.casefold()), name)

    def decision(self, reviewer: str, item: Item, round: Round) -> Decision | None:
        found = self.log.standing.get((reviewer, item.key, round))
        return None if isinstance(found, Review) and found.disputed != item.row.label else found

    def assigned(self, reviewer: str, round: Round) -> list[Item]:
        if round == 1:
            return self._served
        everyone = self.reviewers()
        return [
            item
            for item in self.items.values()
            if self.is_closed(reviewer, item)
            and len({_stance(first) for who in everyone if (first := self.decision(who, item, 1))}) > 1
        ]

    def progress(self, reviewer: str, round: Round) -> tuple[int, int]:
        """How many are done, and of how many."""
        assigned = self.assigned(reviewer, round)
        return sum(self.decision(reviewer, item, round) is not None for item in assigned), len(assigned)

    def is_closed(self, reviewer: str, item: Item) -> bool:
        return (reviewer, item.key) in self.log.closed and self.decision(reviewer, item, 1) is not None

    def has_partner(self, reviewer: str) -> bool:
        """Whether another has answered any of the same rows. It tells nothing of how."""
        mine = {row for who, row, _ in self.log.standing if who == reviewer}
        return any(who != reviewer and row in mine for who, row, _ in self.log.standing)

    def draft(self, reviewer: str, item: Item, round: Round, answers: dict[str, Any]) -> Decision:
        """The decision that the answers make. Raises `Refused` if they make none."""
        note = " ".join(str(answers.get("note") or "").split())
        given = {
            name: answers[name] for name in ("correct", "debatable", "cause", "label") if name in answers
        }
        fields = given | _about(reviewer, item, round) | {"note": note}
        try:
            if not item.case:
                return msgspec.convert(fields | {"seed": self.material.seed}, Labelling)
            review = msgspec.convert(fields | {"disputed": item.row.label}, Review)
        except msgspec.ValidationError as error:
            raise Refused(f"This is not a whole decision: {error}.") from None
        if review.debatable != (review.cause is not None):
            raise Refused("Give a reason if it is debatable, and none if it is not.")
        return review

    def check_open(self, reviewer: str, item: Item, round: Round) -> None:
        if round == 1 and self.is_closed(reviewer, item):
            raise Refused("Your first answer here cannot change, since you have begun the second round.")
        if round == 2 and not self.is_closed(reviewer, item):
            raise Refused("This one is not part of your second round.")

    def decide(self, reviewer: str, item: Item, round: Round, answers: dict[str, Any]) -> None:
        """Sending the same decision again is harmless, as a page must when it got no reply."""
        decision = self.draft(reviewer, item, round, answers)
        with self.log.locked():
            if earlier := self.decision(reviewer, item, round):
                if answers_of(earlier) == answers_of(decision):
                    return
                raise Refused("You had answered that one already, elsewhere. The earlier answer stands.")
            self.check_open(reviewer, item, round)
            self.save([decision])

    def undo(self, reviewer: str, item: Item, round: Round) -> Decision | None:
        """The decision that was withdrawn."""
        with self.log.locked():
            if earlier := self.decision(reviewer, item, round):
                self.check_open(reviewer, item, round)
                self.save([Undo(**_about(reviewer, item, round))])
            return earlier

    def begin_second_round(self, reviewer: str) -> None:
        with self.log.locked():
            if not self.has_partner(reviewer):
                raise Refused("Nobody else has reviewed the same answers yet, so there is no second round.")
            if any(
                who == reviewer and (who, row) not in self.log.closed for who, row, _ in self.log.standing
            ):
                self.log.append([SecondRound(reviewer=reviewer)])

    def save(self, entries: Sequence[Entry]) -> None:
        with self.log.locked():
            self.log.append(entries)
            self.update_labels()

    def labels(self) -> list[Label]:
        """Only the whole groups before the first gap are a random sample, so the others count as picked."""
        everyone, labels = self.reviewers(), []
        drawn: Literal["random", "picked"] = "picked" if self.material.seed is None else "random"
        ahead = set(self.log.mentioned)
        for group in self.material.groups:
            if drawn == "picked" and not ahead:
                break
            ahead.difference_update(item.key for item in group)
            votes = [self._votes(item, everyone) for item in group]
            if not all(vote or item.given is not None for item, vote in zip(group, votes, strict=True)):
                drawn = "picked"
            for item, vote in zip(group, votes, strict=True):
                if vote or (drawn == "random" and item.given is not None):
                    dataset, id, text_hash = item.key
                    label = item.given if not vote else vote.pop() if len(vote) == 1 else None
                    labels.append(
                        Label(dataset=dataset, id=id, text_hash=text_hash, label=label, drawn=drawn)
                    )
        return labels

    def update_labels(self) -> None:
        """A failure costs no decision: the labels can always be made again from the reviews."""
        with self.log.locked():
            if not self.log.mentioned:
                return
            try:
                write_labels(self.labels_path, self.labels())
                self.labels_path.chmod(0o600)
            except OSError as error:
                log.warning("%s is out of date: %s. The reviews are saved.", self.labels_path, error.strerror)

    def _votes(self, item: Item, everyone: Sequence[str]) -> set[int | None]:
        if item.key not in self.log.mentioned:
            return set()
        finals = (self.decision(who, item, 2) or self.decision(who, item, 1) for who in everyone)
        return {final.label for final in finals if final}

    def _check_files(self) -> None:
        afresh = "other files with --reviews and --labels."
        for decision in self.log.standing.values():
            if isinstance(decision, Review) != self.auditing:
                held = "labels" if self.auditing else "reviews of candidates"
                raise ConfigError(f"{self.log.path} holds {held}. Name {afresh}")
            if isinstance(decision, Labelling) and decision.seed != self.material.seed:
                raise ConfigError(
                    f"the labels in {self.log.path} were drawn in another order. "
                    f"Add --seed {decision.seed} to go on with them, or name {afresh}"
                    if None not in (decision.seed, self.material.seed)
                    else f"the labels in {self.log.path} are of other input. Name {afresh}"
                )
        for path, flag in ((self.log.path, "--reviews"), (self.labels_path, "--labels")):
            if not path.parent.is_dir():
                raise ConfigError(f"there is no folder {path.parent}. Create it, or change {flag}.")
        if self.labels_path.resolve() == self.log.path.resolve() or not self._owns_labels():
            raise ConfigError(
                f"{self.labels_path} does not come from {self.log.path}, and would be overwritten. "
                "Move it away, or name another file with --labels."
            )

    def _owns_labels(self) -> bool:
        ours = self.log.mentioned | {item.key for item in self.items.values() if item.row.label is not None}
        try:
            labels = read_labels(self.labels_path) if self.labels_path.exists() else []
        except InputError:
            return False
        return all(label.drawn and (label.dataset, label.id, label.text_hash) in ours for label in labels)


def answers_of(decision: Decision) -> dict[str, Any]:
    """What the reviewer entered."""
    names = ("correct", "debatable", "cause", "note") if isinstance(decision, Review) else ("label", "note")
    return {name: getattr(decision, name) for name in names}


def _stance(decision: Decision) -> object:
    return (decision.correct, decision.debatable) if isinstance(decision, Review) else decision.label


def _about(reviewer: str, item: Item, round: Round) -> dict[str, Any]:
    dataset, id, text_hash = item.key
    return {"reviewer": reviewer, "dataset": dataset, "id": id, "text_hash": text_hash, "round": round}
