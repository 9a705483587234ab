from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtri
from statsmodels.stats.proportion import proportion_confint

from vcheck.stats.decisions.rates import Outcomes, chance_of_draw, estimate_change, estimate_rate


def outcomes(truth, scores, drawn, group=1):
    place = np.arange(len(truth))
    drawn = place < drawn if np.isscalar(drawn) else drawn
    return Outcomes(np.where(drawn, truth, np.nan), place < 0, np.asarray(scores, float), place // group)


def noise(rng, size, group=1):
    return 0.7**0.5 * rng.standard_normal(size // group).repeat(group) + 0.3**0.5 * rng.standard_normal(size)


def sample(rng, rate=0.2, labels=300, size=1000, mu=2.0, bias=0.0, group=1, whole=True, hardness=None):
    truth = (noise(rng, size, group) if hardness is None else hardness) < ndtri(rate)
    scores = expit(mu * truth + bias + noise(rng, size, group))
    return outcomes(truth, scores, labels if whole else rng.permutation(size) < labels, group)


def slack(share, runs):
    return 3 * (share * (1 - share) / runs) ** 0.5


def assert_covers(intervals, truth):
    low, high = np.array(intervals).T
    assert ((low <= truth) & (truth <= high)).mean() >= 0.95 - slack(0.95, len(low))
    assert (high < truth).mean() <= 0.025 + slack(0.025, len(low)), "a gate at the truth passes too often"


def test_a_biased_checker_is_corrected_and_narrows_the_interval():
    rng = np.random.default_rng(0)
    samples = [sample(rng, size=6000) for _ in range(200)]
    intervals = [estimate_rate(one).interval() for one in samples]
    alone = [proportion_confint(np.nansum(one.values), 300, method="wilson") for one in samples]
    assert samples[0].scores.mean() > 0.5
    assert_covers(intervals, 0.2)
    assert np.diff(intervals).mean() < 0.8 * np.diff(alone).mean()


def test_a_useless_checker_gives_the_labels_alone():
    one = sample(np.random.default_rng(1), size=6000, mu=0)
    alone = proportion_confint(np.nansum(one.values), 300, method="wilson")
    assert estimate_rate(one).interval() == pytest.approx(alone, abs=0.004)


def test_with_yes_or_no_scores_it_is_the_post_stratified_mean():
    truth = np.tile([1, 1, 1, 0, 1, 0, 0, 0, 0, 0], 100)
    flagged = np.r_[np.tile([1, 1, 1, 1, 0, 0, 0, 0, 0, 0], 10), np.arange(900) < 160]
    assert estimate_rate(outcomes(truth, flagged, 100)).value == pytest.approx(0.2 * 3 / 4 + 0.8 / 6)


@given(st.integers(1, 80), st.floats(0, 1))
def test_with_every_answer_labelled_it_is_wilsons_interval(size, share):
    count = round(size * share)
    found = estimate_rate(outcomes(np.arange(size) < count, np.linspace(1, 0, size), size))
    assert found.value == pytest.approx(count / size)
    assert found.interval() == pytest.approx(proportion_confint(count, size, method="wilson"), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "world",
    [
        {"rate": 0.03, "labels": 50},
        {"labels": 20},
        {"group": 10},
        {"group": 5, "rate": 0.03},
        {"group": 5, "whole": False},
    ],
    ids=str,
)
def test_coverage_in_hard_cases(world):
    rng = np.random.default_rng(2)
    assert_covers(
        [estimate_rate(sample(rng, **world)).interval() for _ in range(200)], world.get("rate", 0.2)
    )


@pytest.mark.slow
def test_a_checker_that_looks_flawless_in_the_sample_may_still_miss_some():
    rng, intervals = np.random.default_rng(3), []
    for _ in range(200):
        truth = rng.random(5000) < 0.1
        intervals.append(estimate_rate(outcomes(truth, truth & (rng.random(5000) < 0.85), 100)).interval())
    assert_covers(intervals, 0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("paired", "worse"), [(True, 0), (False, 0), (True, 0.02)])
def test_two_versions_with_different_checker_bias(paired, worse):
    rng, intervals = np.random.default_rng(4), []
    for _ in range(150):
        hardness = rng.standard_normal(1000)
        old = sample(rng, 0.1, hardness=hardness if paired else None)
        new = sample(rng, 0.1 + worse, bias=1, hardness=hardness)
        old = old if paired else replace(old, clusters=old.clusters + 1000)
        intervals.append(estimate_change(new, old).interval())
    assert_covers(intervals, worse)
    assert np.diff(intervals).mean() < (0.05 if paired else 0.1)


def test_when_no_pair_differs_the_interval_is_as_wide_as_the_exact_one():
    same = sample(np.random.default_rng(5), labels=100)
    exact = proportion_confint(0, 100, method="beta")[1]
    assert estimate_change(same, same).interval() == pytest.approx((-exact, exact), abs=0.003)


def test_the_forecast_matches_a_larger_sample():
    rng = np.random.default_rng(6)
    forecasts = [estimate_rate(sample(rng, labels=150)).interval(600) for _ in range(40)]
    real = [estimate_rate(sample(rng, labels=600)).interval() for _ in range(40)]
    assert np.diff(forecasts).mean() == pytest.approx(np.diff(real).mean(), rel=0.07)


def test_labels_to_settle_agree_with_wilson():
    found = estimate_rate(outcomes(np.arange(5000) % 25 == 0, np.zeros(5000), 100))
    needed = next(n for n in range(100, 5000) if proportion_confint(0.04 * n, n, method="wilson")[1] < 0.06)
    assert 100 + found.labels_to_settle(0.06, 5000) == pytest.approx(needed, rel=0.06)
    assert found.labels_to_settle(0.041, 5000) is None


@given(st.lists(st.tuples(st.sampled_from([0, 1, np.nan]), st.floats(0, 1), st.integers(0, 5)), max_size=25))
def test_any_input_gives_an_interval_of_some_width_around_the_estimate(rows):
    values, scores, clusters = map(np.array, zip((1, 0.5, 0), *rows, strict=True))
    one = Outcomes(values * 1.0, np.isnan(values) & (clusters == 1), scores, clusters)
    for share, least in ((estimate_rate(one), 0), (estimate_change(one, one), -1)):
        for low, high in (share.interval(), share.interval(100)):
            assert least <= low <= share.value <= high <= 1
            assert low < high


@pytest.mark.slow
@pytest.mark.parametrize(("group", "rare"), [(1, False), (10, False), (1, True)])
def test_a_random_draw_is_seldom_doubted(group, rare):
    rng, place = np.random.default_rng(7), np.arange(1000)
    scores = (noise(rng, 1000, group) for _ in range(300))
    doubts = [
        chance_of_draw(1.0 * (s > 2) if rare else s, place < 100, place // group) < 0.01 for s in scores
    ]
    assert np.mean(doubts) <= 0.01 + slack(0.01, 300)


@pytest.mark.parametrize("drawn", [lambda s: s > 0.95, lambda s: abs(s - 0.5) < 0.025], ids=["top", "middle"])
def test_picked_labels_are_noticed(drawn):
    scores = np.random.default_rng(8).random(1000)
    assert chance_of_draw(scores, drawn(scores), np.arange(1000)) < 0.001
