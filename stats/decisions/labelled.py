"""The labelled answers that a decision is made on (dev) and judged on (test)."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vcheck.stats.decisions.seen import seen_by_record, stand_ins
from vcheck.stats.errors import StatsError
from vcheck.stats.parts import note_on
from vcheck.stats.scoreboard import Scoreboard, line_up

DEV_SHARE = 0.3
SAVED_ENDING = ".json"


@dataclass(frozen=True)
class Labelled:
    """Every table has a row per row of `answers`, and a column per checker in alphabetical order."""

    answers: pd.DataFrame
    """dataset, id, label (0 or 1), split ("dev" or "test"), cluster, and `content`: the hash of the question,
    or else of the text, where the records have one. A cluster lies in one split."""
    scores: pd.DataFrame
    """As recorded, since a saved checker sees raw scores. NaN unless the status is "ok"."""
    statuses: pd.DataFrame
    """With "missing" where there is no record."""
    costs: pd.DataFrame
    """In dollars; NaN where unknown."""
    latencies: pd.DataFrame
    """In milliseconds; NaN where unknown."""
    picked: int
    """Labels left out, because their answers were not drawn at random."""
    unsplit: int
    """Labelled answers that came with no split."""
    moved: int
    """Labelled dev answers now in test, because their cluster has answers there."""
    seen: int
    """Labels left out, because one of the checkers was made from their cluster."""
    stood_in: int
    """Test answers now in dev, in the place of those."""
    untraced: list[str]
    """Saved checkers whose records do not say which answers they were made from."""
    dev_share: float
    """How many of any further labels will fall in dev."""

    @property
    def checkers(self) -> list[str]:
        return list(self.scores.columns)

    @property
    def dev(self) -> np.ndarray:
        return np.asarray(self.answers["split"] == "dev")

    @property
    def notes(self) -> list[str]:
        """What the reader must know of how the answers were chosen."""
        notes = {
            "Labels left out, since they were picked and not drawn at random": self.picked,
            "Answers with no `split`, divided by group (30% to dev)": self.unsplit,
            "Dev answers moved to test, since their group or question is there too": self.moved,
            "Labels left out, since a saved checker was made from them or their group": self.seen,
            "Test answers moved to dev at random, to take their place": self.stood_in,
        }
        return [f"{note}: {count:,}." for note, count in notes.items() if count] + note_on(
            self.untraced, "If made from these same labels, these look too good, and no promise holds: {}."
        )


def labelled_answers(frame: pd.DataFrame, checkers: Sequence[str] = ()) -> Labelled:
    """From score records, for the given checkers or else all. The order of the records does not matter."""
    board = line_up(frame)
    for name in checkers:
        if name not in board.checkers:
            guess = "".join(
                f" Did you mean '{n}'?" for n in difflib.get_close_matches(name, board.checkers, 1)
            )
            raise StatsError(f"There are no scores of '{name}'.{guess} Found: {', '.join(board.checkers)}.")
    names = sorted(set(checkers)) or board.checkers
    answers, records = board.answers, board.records
    own = records[records["checker"].isin(names)]

    drawn = frame.reindex(columns=["drawn"])["drawn"].isin(["picked"]).to_numpy()[records["row"]]
    wanted = answers.index.isin(own["answer"])
    known = wanted & answers["label"].notna().to_numpy()
    picked = known & answers.index.isin(records.loc[drawn, "answer"])
    kept = known & ~picked
    if not kept.any():
        cause = "Every label was picked, not drawn at random" if picked.any() else "No answer has a label"
        raise StatsError(
            f"{cause}. Label a random sample with `vcheck audit review`, and pass its file as --labels."
        )

    split, cluster = _splits(board), answers["cluster"].to_numpy()
    moved, dev_share = (answers["split"] == "dev") & (split == "test"), (split[kept] == "dev").mean()

    said = seen_by_record(frame, own["row"])
    seen = kept & np.isin(cluster, cluster[own["answer"][said == 1]])
    kept &= ~seen
    if not kept.any():
        raise StatsError(
            "A saved checker here was made from every one of these labels, so they cannot judge it. "
            "Label answers to other questions with `vcheck audit review`, and pass its file as --labels."
        )
    spare = cluster[kept & (split == "test")]
    stood_in = kept & np.isin(cluster, stand_ins(spare, (seen & (split == "dev")).sum()))
    silent = set(own["checker"][np.isnan(said) & (own["status"] == "ok")])

    def table(values: pd.DataFrame) -> pd.DataFrame:
        return values.loc[kept, names].reset_index(drop=True)

    hashes = records.groupby("answer")[["question_hash", "text_hash"]].first().astype(object)
    content = hashes["question_hash"].where(hashes["question_hash"].notna(), hashes["text_hash"])
    described = answers.assign(split=np.where(stood_in, "dev", split), content=content)
    codes = board.by_checker(records["status"].cat.codes).fillna(-1).astype(int)
    spelled = np.array([*records["status"].cat.categories, "missing"], dtype=object)
    return Labelled(
        answers=described[kept].astype({"label": int}).reset_index(drop=True),
        scores=table(board.by_checker(records["score"])),
        statuses=table(pd.DataFrame(spelled[codes.to_numpy()], columns=codes.columns, dtype=object)),
        costs=table(board.by_checker(records["cost_usd"])),
        latencies=table(board.by_checker(records["latency_ms"])),
        picked=int(picked.sum()),
        unsplit=int(answers["split"][kept].isna().sum()),
        moved=int(moved[kept].sum()),
        seen=int(seen.sum()),
        stood_in=int(stood_in.sum()),
        untraced=[name for name in names if name in silent and name.endswith(SAVED_ENDING)],
        dev_share=float(dev_share or DEV_SHARE),
    )


def _splits(board: Scoreboard) -> np.ndarray:
    """A cluster with any answer in test is in test. One with no split goes by the first of its groups."""
    answers, records = board.answers, board.records
    cluster = answers["cluster"].to_numpy()
    test = np.isin(cluster, cluster[answers["split"] == "test"])
    dev = np.isin(cluster, cluster[answers["split"] == "dev"]) & ~test
    undecided = records[
        (~test & ~dev & np.isin(cluster, cluster[answers["label"].notna()]))[records["answer"]]
    ]
    naming = undecided[["group", "id"]].assign(cluster=cluster[undecided["answer"]])
    firsts = naming.sort_values(["group", "id"]).drop_duplicates("cluster")
    groups = firsts["group"].astype(object).where(firsts["group"].notna(), firsts["id"].astype(object))
    hashed = np.array([_hashes_to_dev(group) for group in groups], dtype=bool)
    return np.where(dev | np.isin(cluster, firsts["cluster"][hashed]), "dev", "test")


def _hashes_to_dev(group: str) -> bool:
    """The rule by which a manifest's rows are split."""
    return int.from_bytes(hashlib.sha256(group.encode()).digest()) % 1000 < 1000 * DEV_SHARE
