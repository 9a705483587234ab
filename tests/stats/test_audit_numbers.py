import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score, roc_auc_score

from vcheck.stats.audit import agreement, lean, standings

choices = st.sampled_from("abc")


@settings(max_examples=40)
@given(st.lists(st.tuples(choices, choices), min_size=1, max_size=30))
def test_kappa_is_scikit_learns(pairs):
    first, second = np.array(pairs).T
    found = agreement(first, second)
    assert found["agreement"] == pytest.approx(sum(a == b for a, b in pairs) / len(pairs))
    if len({*first, *second}) == 1:
        assert np.isnan(found["kappa"])
    else:
        assert found["kappa"] == pytest.approx(cohen_kappa_score(first, second))


def test_standings_are_scikit_learns_and_a_thin_checker_has_no_rank():
    rng = np.random.default_rng(0)
    labels = pd.Series(rng.integers(2, size=200), dtype=float)
    scores = pd.DataFrame({name: (0.3 * labels + 0.7 * rng.random(200)).round(1) for name in "ab"})
    scores["twin"], scores["thin"] = scores["a"], labels.where(labels.index < 100)
    scores.loc[:4, "b"] = labels[190:] = np.nan
    table = standings(labels, scores)
    for name, column in scores.items():
        both = column.notna() & labels.notna()
        assert table.loc[name, ["n", "macro_f1", "auroc"]].tolist() == pytest.approx(
            [
                both.sum(),
                f1_score(labels[both], column[both] >= 0.5, average="macro"),
                roc_auc_score(labels[both], column[both]),
            ]
        )
    a_leads = table.loc["a", "macro_f1"] > table.loc["b", "macro_f1"]
    assert table["rank"].fillna(0).tolist() == ([1, 3, 1, 0] if a_leads else [2, 1, 2, 0])


def test_a_lean_counts_only_the_scored_rows():
    assert lean(pd.Series([0.1, 0.5, 0.9, np.nan, 0.49])) == {"n": 4, "supported": 0.5}
    assert np.isnan(lean(pd.Series([np.nan]))["supported"])
