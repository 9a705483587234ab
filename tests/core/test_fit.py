import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

import vcheck
from support.runs import jsonl
from vcheck.decisions.saved import read_recipe
from vcheck.stats import analyze
from vcheck.stats.decisions import blend_figures
from vcheck.stats.decisions.blending import blend
from vcheck.stats.decisions.labelled import labelled_answers

CHECKERS = """
import json
from vcheck import Verdict

def told(answer, name):
    said = json.loads(answer.answer)[name]
    return Verdict(status=said) if isinstance(said, str) else said

def a(answer):
    return told(answer, "a")

def b(answer):
    return told(answer, "b")
"""


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blend_figures, "_RESAMPLES", 400)


def wide(n=900, seed=0, dataset="d", **skills):
    """A row per answer, two to a group. The first third is dev."""
    rng, number = np.random.default_rng(seed), np.arange(n)
    label = (rng.random(n) < 0.4).astype(int)
    columns = {name: expit(skill * label + rng.normal(size=n)) for name, skill in skills.items()}
    names = {"id": number.astype(str), "dataset": dataset, "group": [f"{dataset}{at // 2}" for at in number]}
    return pd.DataFrame(names | columns).assign(label=label, split=np.where(number < n // 3, "dev", "test"))


def long(*tables):
    return pd.concat(tables).melt(["id", "dataset", "group", "label", "split"], None, "checker", "score")


def saved_scores(table, path="blend.json"):
    recipe = read_recipe(Path(path))
    rows = table[[member.checker for member in recipe.members]].to_numpy().tolist()
    return np.array([recipe.decide([vcheck.Verdict(score=score) for score in row]).score for row in rows])


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_the_figures_are_scikit_learns_on_the_saved_blends_test_scores(prevalence):
    table = wide(a=1.4, b=1.0, c=1.0)
    prices = {"a": 0.002, "b": 0.0005, "c": 0.0}
    records = long(table).assign(cost_usd=lambda frame: frame["checker"].map(prices))
    result = vcheck.fit(records, prevalence=prevalence, save="blend.json")
    test = table[table["split"] == "test"]
    labels, scores, share = test["label"], saved_scores(test), test["label"].mean()
    wanted = prevalence or share
    weights = {"sample_weight": np.where(labels, wanted / share, (1 - wanted) / (1 - share))}

    assert (result.verdict, result.single["checker"]) == ("better", "a")
    assert (result.usd_per_1000, result.single["usd_per_1000"]) == pytest.approx((2.5, 2))
    assert result.test["auroc"] == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert result.test["single_auroc"] == pytest.approx(metrics.roc_auc_score(labels, test["a"]))
    for when, own in (("before", test["a"]), ("after", scores)):
        gaps = pd.Series((labels - own) * weights["sample_weight"]).groupby(np.floor(10 * own)).sum()
        assert result.test[when] == pytest.approx(
            {
                "brier": metrics.brier_score_loss(labels, own, **weights),
                "log_loss": metrics.log_loss(labels, own, **weights),
                "ece": gaps.abs().sum() / len(test),
            }
        )
    flags = scores >= result.threshold
    assert result.test["precision"] == pytest.approx(metrics.precision_score(labels, flags, **weights))
    assert result.test["recall"] == pytest.approx(metrics.recall_score(labels, flags, **weights))
    precision, recall, _ = metrics.precision_recall_curve(labels, scores, **weights)
    best_f1 = np.max(2 * precision * recall / (precision + recall + 1e-12))
    assert metrics.f1_score(labels, flags, **weights) > best_f1 - 0.07


def test_the_saved_blend_gives_the_very_scores_that_were_measured():
    table = wide(300, a=1.2, b=1.0).astype({"a": object, "b": object})
    table.loc[::9, "a"], table.loc[1::11, "b"] = "refused", "no_score"
    awkward = {
        201: ("too_long", 0.7),  # never seen in dev
        202: ("no_score", "no_score"),
        203: ("no_score", "refused"),
        204: ("error", 0.9),
        205: ("empty", 0.2),
        206: (0.0, 1.0),
    }
    for at, said in awkward.items():
        table.loc[at, ["a", "b"]] = said
    rows = [row | {"contexts": ["-"], "answer": json.dumps(row)} for row in table.to_dict("records")]
    Path("mine.py").write_text(CHECKERS)
    members = vcheck.score(rows, ["mine.py:a", "mine.py:b"]).to_frame()
    result = vcheck.fit(members, save="blend.json")
    run = vcheck.score(rows, ["blend.json", result.single["checker"]]).to_frame()

    own = run[run["checker"] == "blend.json"].set_index("id")
    measured = blend(labelled_answers(members)).test_scores.set_index("id")["score"]
    assert len(measured) == 200
    np.testing.assert_allclose(own["score"][measured.index], measured, rtol=1e-12)
    statuses = ["ok", "no_score", "refused", "error", "ok", "ok"]
    assert list(own["status"][list(map(str, awkward))]) == statuses
    scored = own[own["status"] == "ok"]
    assert list(scored["details"]) == [{"fitted": True, "seen": split == "dev"} for split in scored["split"]]
    [compared] = analyze(run, compare=result.single["checker"], resamples=4).to_dict()["macro_comparisons"]
    assert (compared["n"], compared["delta"]) == (result.test["n"], pytest.approx(result.test["delta"]))
    assert "mine.py:a (1)" in str(result)


def test_nothing_fitted_depends_on_test_or_on_the_order_of_records():
    table = wide(300, a=1.0, b=1.0)
    other = table.copy()
    other.loc[100:, "label"] = 1 - table["label"]
    other.loc[100:, "b"] *= 100
    first = vcheck.fit(long(table), save="one.json")
    second = vcheck.fit(long(other), save="two.json")
    one, two = (json.loads(Path(name).read_text()) | {"about": None} for name in ("one.json", "two.json"))
    assert one == two and (first.threshold, first.single) == (second.threshold, second.single)
    assert first.test["auroc"] > 0.5 > second.test["auroc"]
    assert vcheck.fit(long(table).sample(frac=1, random_state=0), save="one.json") == first


def test_data_sets_are_averaged_and_a_blend_that_only_tells_them_apart_is_worse():
    easy, hard = wide(a=1.5, b=0), wide(seed=1, dataset="e", a=1.5, b=0)
    easy = easy[(easy["label"] == 0) | (easy.index % 5 == 0)].assign(b=lambda own: own["b"] / 2)
    hard = hard[(hard["label"] == 1) | (hard.index % 5 == 0)].assign(b=lambda own: own["b"] / 2 + 0.3)
    result = vcheck.fit(long(easy, hard), save="blend.json")
    tests = [part[part["split"] == "test"] for part in (easy, hard)]
    aurocs = [metrics.roc_auc_score(part["label"], saved_scores(part)) for part in tests]
    assert [own["auroc"] for own in result.test["datasets"].values()] == pytest.approx(aurocs)
    assert (result.test["auroc"], result.verdict) == (pytest.approx(np.mean(aurocs)), "worse")
    assert "fit each one's scores apart" in str(result)


def test_another_scale_or_direction_changes_no_score_and_is_no_easy_win():
    table = wide(a=1.5, b=0.0).assign(a=lambda own: 1 + 4 * own["a"])
    backward = table.assign(a=1e6 - 1000 * table["a"])
    one, two = vcheck.fit(long(table), save="one.json"), vcheck.fit(long(backward), save="two.json")
    assert saved_scores(table, "one.json") == pytest.approx(saved_scores(backward, "two.json"))
    assert (one.single["reversed"], two.single["reversed"]) == (False, True)
    assert one.test["delta"] == pytest.approx(two.test["delta"]) and two.verdict != "better"
    assert one.test["before"] is None and "leave 0 to 1" in str(one)
    assert one.usd_per_1000 is None and "unknown for the blend" in str(one)


@pytest.mark.parametrize("flawless", [False, True])
def test_a_yes_or_no_checker_keeps_its_verdicts_at_the_threshold(flawless):
    table = wide(300, a=2.5)
    table["a"] = table["label"] * 1.0 if flawless else (table["a"] > 0.78) * 1.0
    result = vcheck.fit(long(table.assign(flat=0.5, absent=np.nan)), save="blend.json")
    scores = saved_scores(table)
    assert ((scores >= result.threshold) == table["a"]).all() and 0 < scores.min() < scores.max() < 1
    assert [member["checker"] for member in result.members] == ["a"] and "absent, flat" in result.notes[0]
    assert (result.verdict, result.test["delta"]) == ("cannot tell", 0)
    assert str(result).startswith("Calibrated a.")


def test_a_checker_does_not_become_the_best_on_a_few_easy_answers():
    table = wide(a=1.0, b=0)
    table["b"] = table["label"].where(table.index % 20 == 0)
    result = vcheck.fit(long(table))
    assert (result.single["checker"], result.test["n"]) == ("a", 600) and "b (855)" in result.notes[0]


def test_a_member_that_does_better_on_test_is_pointed_out():
    table = wide(a=1.0, b=0.0)
    table.loc[300:, "b"] = table["label"]
    assert "b (1.000)" in vcheck.fit(long(table)).notes[0]


def test_a_thin_or_absent_test_split_gives_no_verdict():
    table = wide(a=1.0, b=1.0)
    thin = vcheck.fit(long(table[:316]))
    assert thin.verdict == "cannot tell" and re.search(r"get about [\d,]+ more in test", str(thin))
    unmeasured = vcheck.fit(long(table[:300]))
    assert (unmeasured.test, unmeasured.members) == (None, thin.members) and "not measured" in str(unmeasured)


def test_the_fewest_labels_that_are_accepted_can_be_fitted():
    table = wide(60, a=1.0, b=1.0).assign(label=lambda own: own.index // 2 % 2)
    assert vcheck.fit(long(table)).dev["n"] == 20
    with pytest.raises(vcheck.VcheckError, match="Not enough labels: get about 14 more"):
        vcheck.fit(long(table[4:]))


def test_an_earlier_blend_is_no_member_unless_named():
    records = long(wide(150, a=1.0, **{"blend.json": 3.0}))
    assert [member["checker"] for member in vcheck.fit(records, save="blend.json").members] == ["a"]
    with pytest.raises(vcheck.VcheckError, match="another name"):
        vcheck.fit(records, ["a", "blend.json"], save="blend.json")


@pytest.mark.parametrize(
    ("change", "options", "complaint"),
    [
        ({"label": 0}, {}, "Not enough labels: get at least 10 more"),
        ({"label": None}, {}, "label"),
        ({"score": 0.5}, {}, "No checker's scores vary"),
        ({}, {"checkers": "alpah"}, "Did you mean 'alpha'"),
        ({}, {"prevalence": 5}, "Use a share"),
        ({}, {"save": "blend"}, "Try blend.json"),
    ],
)
def test_what_cannot_be_fitted_is_refused_and_nothing_is_saved(change, options, complaint, tmp_path):
    with pytest.raises(vcheck.VcheckError, match=complaint):
        vcheck.fit(long(wide(150, alpha=1.0)).assign(**change), **{"save": "blend.json"} | options)
    assert not list(tmp_path.glob("blend*"))


def test_a_blend_that_lacks_a_term_is_refused():
    Path("b.json").write_text('{"type": "blend", "members": [{"checker": "a"}], "terms": [], "intercept": 0}')
    with pytest.raises(vcheck.VcheckError, match="one of `terms` for each"):
        read_recipe(Path("b.json"))


@pytest.mark.slow
def test_running_a_blend_loads_no_statistics():
    code = "import sys, vcheck.decisions.blend; print({'numpy', 'pandas', 'vcheck.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_the_command_takes_a_pipe_with_no_split_and_a_labels_file(vcheck):
    table = wide(400, a=1.0, b=1.0, c=1.0)
    Path("labels.jsonl").write_text(jsonl(table[["id", "label"]].to_dict("records")))
    piped = jsonl(long(table)[["id", "checker", "score"]].to_dict("records"))
    flags = "-c a -c b --labels labels.jsonl --prevalence 5% --save new/b.json --format json".split()
    report = json.loads(vcheck("fit", *flags, stdin=piped).stdout)
    assert (report["v"], report["prevalence"], report["dev"]["n"] + report["test"]["n"]) == (1, 0.05, 400)
    assert [member.checker for member in read_recipe(Path("new/b.json")).members] == ["a", "b"]


@pytest.mark.slow
def test_a_blend_that_cannot_be_better_is_seldom_called_so():
    verdicts = [vcheck.fit(long(wide(450, seed, a=1.0, b=0.0, c=0.0))).verdict for seed in range(60)]
    assert verdicts.count("better") <= 3


@pytest.mark.slow
@settings(max_examples=30, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.4, 0.8]), st.integers(91, 270), st.integers(1, 40))
def test_ragged_records_give_a_strict_report_or_a_clear_refusal(seed, broken, size, datasets):
    rng = np.random.default_rng(seed)
    table = wide(270, seed, a=rng.normal(0, 3), b=20.0)[:size].round(seed % 3)
    records = long(table.assign(dataset=table.index % datasets))
    failures = rng.choice(["no_score", "refused", "too_long", "empty", "error", None], len(records))
    records["status"] = np.where(rng.random(len(records)) < broken, failures, "ok")
    records["score"] = records["score"].where(records["status"] == "ok")
    try:
        result = vcheck.fit(records, save="blend.json")
    except vcheck.VcheckError as error:
        assert "Not enough labels" in str(error) or "vary" in str(error)
    else:
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
        assert "nan" not in str(result) and np.isfinite(saved_scores(table)).all()
