"""The promises of `vcheck recommend`, against exact tables and against simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, norm

from support.decision_worlds import World
from vcheck.stats.decisions.choosing import Chooser
from vcheck.stats.decisions.guarantees import Counts, Targets, certified
from vcheck.stats.decisions.rules import Evidence, Path, Rule, cutoffs
from vcheck.stats.decisions.trial import try_out

MISSES = Targets(max_missed=0.1)
PRICED = World((1.5, 2.0, 2.8), prices=(0.05, 1, 10))


def one_checker(bad, good):
    scores = np.concatenate([bad, good])[:, None]
    rows = np.arange(len(scores))
    return Evidence(rows < len(bad), rows, scores, np.isinf(scores), scores * np.nan, scores * np.nan)


def choices(evidence, targets=MISSES):
    return Chooser(evidence, range(evidence.scores.shape[1]), targets).choices()


def allowed(runs):
    return 0.05 + 3 * (0.05 * 0.95 / runs) ** 0.5


@pytest.mark.parametrize(("n", "rate", "k"), [(100, 0.1, 5), (59, 0.05, 1), (240, 0.1, 17), (58, 0.05, 0)])
def test_the_threshold_is_the_order_statistic_that_the_binomial_allows(n, rate, k):
    assert binom.cdf(k - 1, n, rate) <= 0.05 < binom.cdf(k, n, rate)
    bad = np.arange(1, n + 1) / 1000
    found = choices(one_checker(bad, bad - 0.0005), Targets(max_missed=rate))
    assert [each.rule.threshold for each in found] == ([bad[k - 1]] if k else [])


def test_a_flawless_checker_is_not_made_to_miss_anything():
    (found,) = choices(one_checker(np.linspace(0.6, 0.9, 200), np.linspace(0.1, 0.4, 200)))
    assert (found.missed, found.false_alarms) == (0, 0)


@pytest.mark.slow
def test_one_checker_keeps_its_promise_without_being_timid():
    rng, runs = np.random.default_rng(0), 400
    samples = (one_checker(rng.normal(1, 1, 240), rng.normal(0, 1, 360)) for _ in range(runs))
    missed = norm.cdf([choices(sample)[0].rule.threshold - 1 for sample in samples])
    assert (missed > 0.1).mean() <= allowed(runs)
    assert missed.mean() == pytest.approx(17 / 241, abs=0.004)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "targets", "least_missed"),
    [
        (World((2.0,) * 12), MISSES, 0.04),
        (PRICED, MISSES, 0.04),
        (replace(PRICED, sizes=(1, 1, 2, 6), gaps=0.01, decimals=1), MISSES, 0.03),
        (PRICED, Targets(max_missed=0.1, min_precision=0.6), 0.03),
        (World((2.0,) * 6), Targets(min_precision=0.8), 0),
        (PRICED, Targets(min_precision=0.4, prevalence=0.1, max_cost=4), 0),
    ],
)
def test_the_promise_covers_the_choice(world, targets, least_missed):
    runs = 100
    trials = world.trials(targets, runs)
    assert len(trials) > 0.75 * runs, "a promise that is seldom made is easy to keep"
    assert trials["broken"].sum() / runs <= allowed(runs)
    assert trials["missed"].mean() >= least_missed


@pytest.mark.slow
def test_of_many_verdict_checkers_that_just_fall_short_none_is_offered_by_luck():
    world, runs = World((2 * norm.isf(0.105),) * 12, shared=0, decimals=0), 60
    assert sum(bool(choices(world.draw(600, seed))) for seed in range(runs)) / runs <= allowed(runs)


@pytest.mark.parametrize(
    "targets", [MISSES, Targets(min_precision=0.8), Targets(min_precision=0.4, prevalence=0.1)]
)
def test_duplicated_rows_change_nothing(targets):
    world = World((2.0, 2.5), sizes=(1, 3))
    once, thrice = (choices(replace(world, copies=copies).draw(900, 1), targets) for copies in (1, 3))
    assert once and [each.rule for each in once] == [each.rule for each in thrice]


def test_precision_at_another_prevalence_comes_from_exact_bounds_on_both_rates():
    counts = Counts(np.array([80]), 100, np.array([6]), 200, np.array([80]), np.array([86]))
    caught, alarms = binomtest(80, 100).proportion_ci().low, binomtest(6, 200).proportion_ci().high
    assert counts.least_precision(0.1, 0.05) == pytest.approx(0.1 * caught / (0.1 * caught + 0.9 * alarms))


def test_precision_is_not_certified_beyond_a_step_that_fails():
    good, bad = np.repeat([0.1, 0.6], [300, 60]), np.repeat([0.3, 0.9], [900, 100])
    design = one_checker(np.full(50, 0.9), np.full(50, 0.6))
    path, proof = Path((0,), np.array([0.1, 0.3, 0.6, 0.9])), one_checker(bad, good)
    targets = Targets(min_precision=0.9)
    assert Counts.of(path, proof).meets(targets, 0.05).tolist() == [False, True, False, True]
    assert certified(path, design, proof, targets, 0.05).tolist() == [False, False, False, True]


@given(st.lists(st.floats(-1e6, 1e6) | st.floats(0.999999, 1), min_size=1, max_size=30))
def test_a_shortened_cutoff_flags_the_same_answers(values):
    scores = np.sort(values)
    assert ((scores[:, None] >= cutoffs(scores)) == (scores[:, None] >= scores)).all()


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 0.2, 0.5, 0.7, 1.0])] * 3), min_size=1, max_size=5))
def test_a_path_counts_what_its_rules_flag(steps):
    evidence = World((1, 2), decimals=1, gaps=0.1).draw(80, 0).heard_by((0, 1))
    thresholds, *edges = np.sort(np.array(steps).T)
    path = Path((0, 1), thresholds, np.sort(edges, axis=0))
    for step in range(len(steps)):
        assert (path.rule(step).flags(evidence) == (path.reach(evidence) > step)).all()


def test_an_empty_band_is_the_cheap_checker_and_a_full_band_the_expensive_one():
    evidence = PRICED.draw(300, 0)
    empty, full = Rule((0, 2), 0.3, (0.6, 0.6)), Rule((0, 2), 0.3, (0, 2))
    assert (empty.flags(evidence) == (evidence.scores[:, 0] >= 0.6)).all()
    assert (full.flags(evidence) == (evidence.scores[:, 2] >= 0.3)).all()
    assert [rule.spend(evidence, None).usd_per_1000 for rule in (empty, full)] == pytest.approx([0.05, 10.05])


def test_cost_follows_the_prevalence():
    evidence, rule = PRICED.draw(500, 0), Rule((0, 2), 0.5, (0.5, 0.9))
    band = (evidence.scores[:, 0] >= 0.5) & (evidence.scores[:, 0] < 0.9)
    share = 0.05 * band[evidence.wrong].mean() + 0.95 * band[~evidence.wrong].mean()
    assert rule.spend(evidence, 0.05).usd_per_1000 == pytest.approx(0.05 + 10 * share)


def test_no_miss_in_a_sample_is_not_a_miss_rate_of_zero():
    figures = try_out(Rule((0,), 0.5), {}, one_checker(np.ones(20), np.zeros(20)), None)
    assert figures["missed"]["ci"] == pytest.approx([0, 1 - 0.025 ** (1 / 20)])
    assert figures["precision"]["ci"][0] < 0.9


@pytest.mark.slow
def test_the_test_intervals_cover_the_truth_when_answers_come_in_clusters():
    world, rule, rival = replace(PRICED, sizes=(3,), copies=2), Rule((0, 2), 0.5, (0.3, 0.7)), Rule((2,), 0.5)
    (missed, _, precision), (rival_missed, *_) = world.truth(rule, 0.1), world.truth(rival)
    covered = []
    for seed in range(150):
        figures = try_out(rule, {"c2": rival}, world.draw(600, seed), 0.1)
        spans = [
            each["ci"] for each in (figures["missed"], figures["precision"], figures["versus"][0]["missed"])
        ]
        truths = missed, precision, missed - rival_missed
        covered.append([low <= truth <= high for (low, high), truth in zip(spans, truths, strict=True)])
    assert (1 - np.mean(covered, axis=0) <= allowed(150)).all()
