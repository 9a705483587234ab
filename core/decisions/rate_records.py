"""From what the caller of `vcheck.rate` has to the traffic of each version."""

import os
from collections.abc import Sequence

import pandas as pd

from vcheck.decisions.records import Scores, records_of
from vcheck.manifests.errors import ConfigError, InputError, suggestion
from vcheck.manifests.label_files import Label, read_labels
from vcheck.results import Place, with_labels
from vcheck.stats.decisions.traffic import Traffic
from vcheck.stats.scoreboard import Scoreboard, line_up


def read_versions(
    sources: Sequence[Scores], labels: Place | Sequence[Place], checker: str | None
) -> tuple[str, list[Traffic], list[str]]:
    """The checker's name, a traffic per source, and notes on the records."""
    files = [labels] if isinstance(labels, str | os.PathLike) else labels
    frames = [records_of(source) for source in sources]
    for frame in frames:
        if frame.empty or not {"id", "checker", "score"} <= set(frame):
            raise InputError("There are no score records here. Each needs `id`, `checker` and `score`.")
    # One file labels both versions, so a join with either alone would find half of it astray.
    joined = with_labels(pd.concat(frames, keys=range(len(frames))), files)
    frames = [joined.loc[[number]].reset_index(drop=True) for number in range(len(frames))]
    given = [label for file in files for label in read_labels(file) if label.drawn != "picked"]
    notes: list[str] = []
    if given and len(frames) == 1:
        frames[0], notes = _with_outdated(frames[0], given)
    elif given:
        _require_own_labels(frames, given)

    boards = [line_up(frame) for frame in frames]
    name = checker or _only_checker(boards[0])
    for board, where in zip(boards, ("the scores", "the baseline"), strict=False):
        if name not in board.checkers:
            raise ConfigError(f"There is no checker '{name}' in {where}. {suggestion(name, board.checkers)}")
    details = joined.reindex(columns=["details"])["details"][(joined["checker"] == name).to_numpy()]
    versions = [Traffic.of(frame, board, name) for frame, board in zip(frames, boards, strict=True)]
    if any(version.labels.used for version in versions) and any(
        isinstance(detail, dict) and detail.get("fitted") and "seen" not in detail for detail in details
    ):
        notes.append(
            f"'{name}' was fitted on labels. If these are among them, the interval is too narrow and the "
            "rate may be wrong: label other answers."
        )
    return name, versions, notes


def _only_checker(board: Scoreboard) -> str:
    names = [name for name in board.checkers if name not in board.baselines] or board.checkers
    if len(names) > 1:
        raise ConfigError(f"The scores are of several checkers. Name one with --checker: {', '.join(names)}.")
    return names[0]


def _names(frame: pd.DataFrame, labels: Sequence[Label]) -> pd.DataFrame:
    """Each label beside each record that has its id and could be of its data set."""
    names = frame.reindex(columns=["id", "dataset", "text_hash"]).astype(object)
    wanted = pd.DataFrame([(one.id, one.dataset, one.text_hash) for one in labels], columns=names.columns)
    names = names.assign(id=names["id"].map(str), record=names.index)
    pairs = names.merge(wanted.assign(label=wanted.index), on="id", suffixes=("", "_wanted"))
    fits = {
        field: pairs[[field, f"{field}_wanted"]].isna().any(axis=1)
        | (pairs[field] == pairs[f"{field}_wanted"])
        for field in ("dataset", "text_hash")
    }
    return pairs.assign(same_text=fits["text_hash"])[fits["dataset"]]


def _with_outdated(frame: pd.DataFrame, labels: Sequence[Label]) -> tuple[pd.DataFrame, list[str]]:
    """An answer that changed after it was labelled stays in the sample: the unchanged are no fair draw."""
    pairs = _names(frame, labels)
    changed = frame.index.isin(pairs["record"][~pairs["same_text"]])
    outdated = changed & frame["label"].isna() & frame["drawn"].isna()
    origin = "random" if any(label.drawn for label in labels) else "outdated"
    datasets = {None, *frame.get("dataset", ())}
    lost = sum(label.dataset in datasets for label in labels) - pairs["label"].nunique()
    note = (
        f"Labels that fit no answer here: {lost:,}. If the answers have changed since they were labelled, "
        "the others are no random draw: label a fresh sample."
    )
    return frame.assign(drawn=frame["drawn"].mask(outdated, origin)), [note] if lost > 0 else []


def _require_own_labels(frames: Sequence[pd.DataFrame], labels: Sequence[Label]) -> None:
    new, old = (pairs[pairs["same_text"]] for pairs in (_names(frame, labels) for frame in frames))
    shared = new.merge(old, on="label")
    unproven = shared["id_x"][shared[["text_hash_x", "text_hash_y"]].isna().any(axis=1)]
    if len(unproven):
        raise InputError(
            f"The label of '{min(unproven)}' fits an answer in both versions, and each needs its own. "
            "Give the versions different `dataset` names, in the scores and in the labels."
        )
