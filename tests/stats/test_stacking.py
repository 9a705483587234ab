import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

from vcheck.stats.decisions.logistic import regress
from vcheck.stats.decisions.stacking import PENALTIES, Evidence, Stack, folds, out_of_fold


def evidence(scores, labels, clusters=None):
    statuses = np.where(np.isnan(scores), "refused", "ok").astype(object)
    return Evidence(scores, statuses, labels, np.arange(len(labels)) if clusters is None else clusters)


def drawn(n, skills, seed=0, prevalence=0.4):
    rng = np.random.default_rng(seed)
    labels = (rng.random(n) < prevalence).astype(int)
    return evidence(expit(np.outer(labels, skills) + rng.normal(size=(n, len(skills)))), labels)


def reference(penalty):
    return LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-12)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(PENALTIES), st.sampled_from([0, 1, 30]), st.booleans())
def test_the_regression_is_scikit_learns_even_on_separated_or_repeated_columns(seed, penalty, gap, twice):
    labels = np.arange(40) % 3 == 0
    features = np.random.default_rng(seed).normal(size=(40, 3)) + gap * labels[:, None]
    features = np.hstack([features, features]) if twice else features
    theirs = reference(penalty).fit(features, labels)
    assert regress(features, labels, penalty) == pytest.approx(
        [*theirs.intercept_, *theirs.coef_[0]], abs=1e-4
    )


def test_scaling_imputing_and_the_choice_of_penalty_are_scikit_learns():
    train, test = drawn(300, [2.0, 0.5, 0.0]), drawn(200, [2.0, 0.5, 0.0], seed=1)
    for part in (train, test):
        part.scores[::7, 1], part.statuses[::7, 1] = np.nan, "refused"
    stack = Stack.learn(train)

    def on_scale(part):
        return np.where([own.scale == "logit" for own in stack.readings], logit(part.scores), part.scores)

    def features(part):
        return imputer.transform(scaler.transform(on_scale(part)))

    def loss(penalty):
        split, model = PredefinedSplit(folds(train)), reference(penalty)
        held_out = cross_val_predict(model, features(train), train.labels, cv=split, method="predict_proba")
        return log_loss(train.labels, held_out)

    scaler = StandardScaler().fit(on_scale(train))
    imputer = SimpleImputer(add_indicator=True).fit(scaler.transform(on_scale(train)))
    assert stack.penalty == min(PENALTIES, key=loss)
    theirs = reference(stack.penalty).fit(features(train), train.labels).predict_proba(features(test))
    assert stack.scores(test) == pytest.approx(theirs[:, 1], abs=1e-7)


@pytest.mark.slow
def test_noise_stays_at_chance_out_of_fold_even_when_a_cluster_repeats_its_rows():
    honest, leaky = [], []
    for seed in range(5):
        noise = drawn(80, [0.0] * 15, seed).where(np.repeat(np.arange(80), 4))
        honest.append(roc_auc_score(noise.labels, out_of_fold(noise)))
        leaky.append(roc_auc_score(noise.labels, out_of_fold(noise._replace(clusters=np.arange(320)))))
    assert np.mean(honest) == pytest.approx(0.5, abs=0.07)
    assert np.mean(leaky) > 0.62


def test_a_fold_is_scored_without_its_own_labels_or_spread():
    train = drawn(200, [1.0, 1.0])
    held = folds(train) == 0
    changed = train.scores.copy()
    changed[np.flatnonzero(held)[0]] = 50.0
    before, after = (out_of_fold(part)[held][1:] for part in (train, train._replace(scores=changed)))
    assert (before == after).all()


def test_two_independent_checkers_stack_to_the_best_possible():
    test = drawn(40_000, [1.0, 1.0], seed=1)
    stacked = Stack.learn(drawn(1500, [1.0, 1.0])).scores(test)
    assert roc_auc_score(test.labels, stacked) == pytest.approx(norm.cdf(1), abs=0.006)


def test_one_checker_is_platt_scaling_and_keeps_its_order():
    train = drawn(4000, [2.0])
    stack = Stack.learn(train)
    assert stack.readings[0].scale == "logit"
    assert (np.argsort(stack.scores(train)) == np.argsort(train.scores[:, 0])).all()
    true_log_odds = 2 * logit(train.scores[:, 0]) - 2 + logit(0.4)
    assert stack.scores(train) == pytest.approx(expit(true_log_odds), abs=0.03)


def test_a_share_that_reaches_zero_is_not_stretched_by_the_logit():
    train = drawn(1000, [1.5])
    shares = (logit(train.scores) / 5).clip(0, 1)
    assert Stack.learn(train._replace(scores=shares)).readings[0].scale == "linear"


def test_a_prevalence_makes_the_scores_add_up_where_hallucinations_are_rare():
    train, rare = drawn(3000, [1.0, 1.0]), drawn(20_000, [1.0, 1.0], seed=1, prevalence=0.05)
    assert Stack.learn(train, 0.05).scores(rare).mean() == pytest.approx(0.05, abs=0.004)
    assert Stack.learn(train).scores(rare).mean() > 0.2


@settings(max_examples=40, deadline=None)
@given(st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=4), min_size=5, max_size=30))
def test_folds_keep_clusters_whole_and_spread_each_class(groups):
    labels, clusters = np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
    fold = folds(evidence(np.zeros((len(labels), 1)), labels, clusters))
    assert len(set(zip(clusters, fold, strict=True))) == len(groups)
    for label in (0, 1):
        assert len(set(fold[labels == label])) == min(5, len(set(clusters[labels == label])))
