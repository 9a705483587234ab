import pandas as pd
import pytest

from support.score_tables import records
from vcheck.manifests.rows import default_split
from vcheck.stats import StatsError
from vcheck.stats.decisions.labelled import labelled_answers


def splits(frame):
    return labelled_answers(frame).answers.set_index("id")["split"].to_dict()


def test_records_with_no_split_are_split_as_a_manifest_would_be():
    groups = [f"q{n // 2}" for n in range(200)]
    frame = records([0.5] * 200, [0, 1] * 100)
    assert splits(frame.assign(group=groups)) == {str(n): default_split(groups[n]) for n in range(200)}
    assert splits(frame) == {str(n): default_split(str(n)) for n in range(200)}


def test_a_cluster_stays_on_one_side_and_test_answers_never_reach_dev():
    frame = records([0.5] * 5, 1, group=list("aabbc"), split=["dev", "test", "dev", None, "dev"])
    assert list(splits(frame).values()) == ["test", "test", "dev", "dev", "dev"]
    assert (labelled_answers(frame).moved, labelled_answers(frame).unsplit) == (1, 1)
    linked = records([0.5] * 40, 1, group=range(40), question_hash=[f"h{n // 20}" for n in range(40)])
    assert labelled_answers(linked).answers.groupby("cluster")["split"].nunique().tolist() == [1, 1]


def test_picked_and_absent_labels_are_left_out():
    frame = records([0.1, 0.2, 0.3], [1, 0, None], drawn=["picked", "random", None])
    found = labelled_answers(frame)
    assert (found.scores["a"].tolist(), found.picked) == ([0.2], 1)
    with pytest.raises(StatsError, match="Every label was picked"):
        labelled_answers(frame.assign(drawn="picked"))


def test_tables_hold_raw_scores_and_say_what_is_lacking():
    backwards = records([0.9, 0.1, None], [0, 1, 1], family="baseline", status=["ok", "ok", "refused"])
    found = labelled_answers(pd.concat([backwards, records([0.4], [0], checker="b", cost_usd=0.01)]))
    assert found.scores["a"].tolist()[:2] == [0.9, 0.1]
    assert found.statuses.to_numpy().tolist() == [["ok", "ok"], ["ok", "missing"], ["refused", "missing"]]
    assert found.costs.count().to_dict() == {"a": 0, "b": 1}
