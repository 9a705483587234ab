import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from vcheck.stats.conditions import accuracy_by_inference, condition_table, interval


def trials(**by_condition):
    """From pairs of correct and inference."""
    rows = [
        {"question": number, "condition": condition, "correct": correct, "inference": inference}
        for condition, answers in by_condition.items()
        for number, (correct, inference) in enumerate(answers)
    ]
    return pd.DataFrame(rows).assign(
        outcome="answered", level="none", type="choice", context_similarity=None, reference_similarity=None
    )


@pytest.mark.parametrize("size", [1, 5, 15, 30])
def test_on_shares_it_is_within_a_question_of_the_exact_interval(size):
    for right in range(size + 1):
        exact = stats.binomtest(right, size).proportion_ci()
        assert interval((np.arange(size) < right) * 1.0, 0, 1, 0) == pytest.approx(exact, abs=1 / (size + 1))


def test_with_many_questions_it_is_the_usual_bootstrap():
    values = np.random.default_rng(0).beta(2, 3, 400)
    usual = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    assert interval(values, 0, 1, 0) == pytest.approx(usual, abs=0.003)


@pytest.mark.parametrize(
    ("size", "lost", "gained"), [(3, 0.3, 0.1), (15, 0.1, 0), (15, 0.5, 0.1), (30, 0.9, 0)]
)
def test_paired_intervals_cover_the_truth_on_few_questions(size, lost, gained):
    changes = np.random.default_rng(0).choice([-1.0, 0, 1], (200, size), p=[lost, 1 - lost - gained, gained])
    ends = np.array([interval(sample, -1, 1, 0) for sample in changes])
    assert np.mean((ends[:, 0] <= gained - lost) & (gained - lost <= ends[:, 1])) >= 0.94


@settings(max_examples=30)
@given(st.lists(st.sampled_from([-0.25, 0, 0.5, 1]), min_size=1, max_size=8))
def test_an_interval_has_width_holds_the_mean_and_ignores_order(values):
    low, high = interval(np.array(values, float), 0, 1, 0)
    assert low <= np.mean(values) <= high
    assert high - low > 0.1
    assert interval(np.array(values[::-1], float), 0, 1, 0) == (low, high)


def test_a_change_is_taken_on_the_questions_that_have_both_values():
    frame = trials(
        right=[(True, 0.9), (False, 0.2), (None, None), (True, 0.5)],
        wrong=[(False, 0.1), (None, None), (True, 0.4), (True, None)],
    )
    cells = {(c["measure"], c["condition"]): c for c in condition_table(frame, 0) if c["by"] == "all"}
    figures = {key: (c["n"], c["mean"], c["pairs"], c["delta"]) for key, c in cells.items()}
    assert figures["accuracy", "wrong"] == pytest.approx((3, 2 / 3, 2, -0.5))
    assert figures["inference", "wrong"] == pytest.approx((2, 0.25, 1, -0.8))
    assert figures["ungrounded", "right"] == (3, 0, 0, None)
    assert figures["ungrounded", "wrong"] == (2, 0.5, 1, 0)
    assert len(figures) == 6


def test_a_score_on_an_edge_goes_to_the_bin_above():
    frame = trials(right=[(False, 0), (True, 1 - 0.8), (False, 0.39), (True, 1), (None, 0.5), (True, None)])
    bins = [(row["bin"], row["n"], row["accuracy"]) for row in accuracy_by_inference(frame)]
    assert bins == [([0, 0.2], 1, 0), ([0.2, 0.4], 2, 0.5), ([0.8, 1], 1, 1)]
