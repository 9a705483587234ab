"""One checker's view of a system's answers: which labels are a fair sample, and which answers pair up."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vcheck.stats.basics import listed, reaches
from vcheck.stats.clusters import link_answers
from vcheck.stats.decisions.rates import FEW_POSITIVES, Outcomes, chance_of_draw
from vcheck.stats.decisions.seen import seen_by_record
from vcheck.stats.errors import StatsError
from vcheck.stats.scoreboard import COVERED, Scoreboard

_FEW_GROUPS = 20
_ODD_DRAW = 0.01
_MATCHED_BY = {"question_hash": "question", "group": "group", "id": "id"}


@dataclass(frozen=True)
class LabelCounts:
    used: int
    hallucinated: int
    unknown_origin: int
    """Of those used."""
    undecided: int
    """In the sample, without a label."""
    left_out: int


@dataclass(frozen=True)
class Traffic:
    answers: pd.DataFrame
    """A row per answer: the scoreboard's, the checker's record of it, `seen`, and whether `sampled`."""

    @classmethod
    def of(cls, frame: pd.DataFrame, board: Scoreboard, checker: str) -> Self:
        records, every = board.records, board.answers.index
        own = records[records["checker"] == checker]
        own = own.assign(seen=seen_by_record(frame, own["row"])).set_index("answer").reindex(every)
        names = records.groupby("answer")[["text_hash", "question_hash", "group"]].first().astype(object)
        origin = frame.reindex(columns=["drawn"])["drawn"].to_numpy()[records["row"]]
        picked, random, outdated = (
            every.isin(records["answer"][origin == word]) for word in ("picked", "random", "outdated")
        )
        answers = board.answers.join([names, own[["score", "checker_hash", "model", "seen"]]]).assign(
            status=own["status"].astype(object).fillna("missing"), random=random & ~picked
        )
        if answers["score"].isna().all():
            raise StatsError(
                f"'{checker}' has no score for any answer ({listed(answers['status'])}). "
                "Run `vcheck score` again, and see what it says."
            )
        # Beside a random draw, other labels would tilt the sample, unless they complete it.
        usable = (random | outdated | answers["label"].notna()) & ~picked
        only_random = answers["random"].any() and not (usable | picked).all()
        return cls(answers.assign(sampled=answers["random"] if only_random else usable))

    @property
    def statuses(self) -> dict[str, int]:
        counts = self.answers["status"].value_counts()
        return {
            str(status): int(counts[status]) for status in sorted(counts.index, key=lambda s: (s != "ok", s))
        }

    @cached_property
    def labels(self) -> LabelCounts:
        label, sampled = self.answers["label"], self.answers["sampled"]
        return LabelCounts(
            used=int((sampled & label.notna()).sum()),
            hallucinated=int(label[sampled].sum()),
            unknown_origin=int((sampled & label.notna() & ~self.answers["random"]).sum()),
            undecided=int((sampled & label.isna()).sum()),
            left_out=int((~sampled & label.notna()).sum()),
        )

    def distinct(self, field: str) -> set[str]:
        return set(self.answers[field].dropna())

    def hallucinations(self, *beside: "Traffic") -> Outcomes:
        """The scores are brought to 0..1, on one scale with those of `beside`."""
        answers = self.answers
        every = pd.concat([traffic.answers["score"] for traffic in (self, *beside)])
        scores = (answers["score"] - every.min()) / (every.max() - every.min() or 1)
        return Outcomes(
            values=answers["label"].where(answers["sampled"]).to_numpy(),
            unknown=(answers["sampled"] & answers["label"].isna()).to_numpy(),
            scores=scores.fillna(scores.mean()).to_numpy(),
            clusters=answers["cluster"].to_numpy(),
        )

    def flags(self, threshold: float) -> Outcomes:
        return Outcomes(
            values=reaches(self.answers["score"].to_numpy(), threshold).astype(float),
            unknown=~self.answers["status"].isin(COVERED).to_numpy(),
            scores=np.zeros(len(self.answers)),
            clusters=self.answers["cluster"].to_numpy(),
        )

    def doubts(self) -> list[str]:
        """What the reader should know about the labels."""
        counts, answers, notes = self.labels, self.answers, []
        if counts.left_out:
            notes.append(f"Labels left out, as no part of a random draw: {counts.left_out:,}.")
        if counts.undecided:
            notes.append(
                f"Answers in the sample that have no label (could not tell, or changed since): "
                f"{counts.undecided:,}. The interval allows for all of them being hallucinated, and for none."
            )
        if not counts.used:
            return notes
        sampled, clusters = answers["sampled"].to_numpy(), answers["cluster"].to_numpy()
        if counts.unknown_origin and not sampled.all():
            notes.append(
                f"Labels of unknown origin: {counts.unknown_origin:,}. "
                "This assumes that they are a random draw from these answers."
            )
        if seen := int(answers["seen"][sampled].sum()):
            notes.append(
                f"The checker was made from answers to the questions of {seen:,} of these labels, so the "
                "interval may be too narrow. Label answers to other questions."
            )
        if chance_of_draw(self.hallucinations().scores, sampled, clusters) < _ODD_DRAW:
            notes.append(
                "The labelled answers' scores differ from the rest's, as they would after hand-picking or "
                "drift. The rate may be wrong: label a fresh random sample."
            )
        groups = len(np.unique(clusters[sampled]))
        by_dataset = answers.groupby("dataset", observed=True)["sampled"]
        passed_over = ~by_dataset.any() & ((1 - by_dataset.size() / len(answers)) ** groups < _ODD_DRAW / 10)
        if passed_over.any():
            notes.append(
                f"No label comes from {listed(passed_over.index[passed_over])}. "
                "The rate may be wrong: draw the sample from all the data sets at once."
            )
        if counts.hallucinated < FEW_POSITIVES:
            notes.append(f"Under {FEW_POSITIVES} labels say hallucinated, so the interval is approximate.")
        if groups < min(_FEW_GROUPS, counts.used):
            notes.append(f"Answers of one group count as one draw, and the labels come from only {groups}.")
        return notes


@dataclass(frozen=True)
class Pairing:
    new: Traffic
    old: Traffic
    """Both with cluster numbers that the two share."""
    matched_by: str | None
    matched: int
    """How many of the new version's answers have a partner."""
    unanswered: int
    """How many of the old version's have none."""


def pair_up(new: Traffic, old: Traffic) -> Pairing:
    # Ids are often mere row numbers, so they count only where there are no questions to compare.
    has_questions = new.distinct("question_hash") and old.distinct("question_hash")
    fields = [field for field in _MATCHED_BY if field != "id" or not has_questions]
    field = max(fields, key=lambda name: new.answers[name].isin(old.distinct(name)).sum())
    matched = new.answers[field].isin(old.distinct(field))
    partnered = old.answers[field].isin(new.distinct(field))

    count = len(new.answers)
    own = np.concatenate([new.answers["cluster"], old.answers["cluster"] + count])
    keys = np.concatenate([traffic.answers[field].astype(object) for traffic in (new, old)])
    keys[~np.concatenate([matched, partnered])] = None
    links = pd.DataFrame({"answer": np.arange(len(own)), "id": own, "group": own, "question_hash": keys})
    clusters = link_answers(links)
    return Pairing(
        replace(new, answers=new.answers.assign(cluster=clusters[:count])),
        replace(old, answers=old.answers.assign(cluster=clusters[count:])),
        _MATCHED_BY[field] if matched.any() else None,
        int(matched.sum()),
        int((~partnered).sum()),
    )


def without_inherited_labels(heir: Traffic, other: Traffic) -> Traffic:
    """Labels made for `other` fit the answers that did not change, and those are no random draw."""
    mine, theirs = (traffic.answers[traffic.answers["sampled"]] for traffic in (heir, other))
    inherited = mine["text_hash"].isin(set(theirs["text_hash"].dropna())).all()
    changed = ~theirs["text_hash"].isin(heir.distinct("text_hash"))
    if inherited and (changed & theirs["cluster"].isin(heir.answers["cluster"])).any():
        return replace(heir, answers=heir.answers.assign(sampled=False))
    return heir
