import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import vcheck
from support.decision_worlds import World
from vcheck.stats.decisions.labelled import labelled_answers
from vcheck.stats.decisions.rules import Evidence, Rule

PRICED = World((2.0, 3.0), prices=(0.1, 10))


@pytest.fixture(scope="module")
def scores():
    return PRICED.records(1200)


def rules(result):
    return [(plan["checkers"], plan["band"], plan["threshold"]) for plan in result.plans]


def test_the_figures_are_those_of_the_rule_on_test(scores):
    plans = vcheck.recommend(scores, max_missed=0.1).plans
    plan = next(plan for plan in plans if plan["band"])
    test = scores[scores["split"] == "test"].pivot(index=["id", "label"], columns="checker", values="score")
    labels, (low, high) = test.index.get_level_values("label"), plan["band"]
    escalated = test["c0"].between(low, high, inclusive="left")
    flags = np.where(escalated, test["c1"] >= plan["threshold"], test["c0"] >= high)
    figures = plan["test"]
    assert figures["missed"]["value"] == pytest.approx(1 - recall_score(labels, flags))
    assert figures["precision"]["value"] == pytest.approx(precision_score(labels, flags))
    assert figures["usd_per_1000"] == pytest.approx(0.1 + 10 * escalated.mean())
    assert [rival["checker"] for rival in figures["versus"]] == plan["checkers"] == ["c0", "c1"]
    for rival in figures["versus"]:
        alone = recall_score(labels, test[rival["checker"]] >= rival["threshold"])
        assert rival["missed"]["value"] == pytest.approx(alone - recall_score(labels, flags))


@pytest.mark.parametrize("asked", [{}, {"max_missed": 0.1, "min_precision": 0.6}])
def test_neither_the_order_of_records_nor_the_test_split_changes_the_choice(scores, asked):
    found = vcheck.recommend(scores, **asked)
    assert vcheck.recommend(scores.sample(frac=1, random_state=0), **asked).to_dict() == found.to_dict()
    other = PRICED.records(1200, seed=1).assign(cost_usd=1.0)
    mixed = pd.concat([scores[scores["split"] == "dev"], other[other["split"] == "test"]])
    assert rules(vcheck.recommend(mixed, **asked)) == rules(found) != []
    assert all((plan["promise"] is None) == (not asked) for plan in found.plans)


def test_cheapness_wins_among_equals_and_not_by_flagging_nearly_everything(scores):
    dear = scores[scores["checker"] == "c1"]
    twins = [dear, dear.assign(checker="thrifty", cost_usd=0.001), dear.assign(checker="a", cost_usd=None)]
    assert vcheck.recommend(pd.concat(twins), max_missed=0.1).plans[0]["checkers"] == ["thrifty"]
    noise = World((0.0, 3.0), prices=(0, 10)).records(1200)
    assert vcheck.recommend(noise, max_missed=0.1).plans[0]["checkers"][-1] == "c1"
    assert "little better than flagging every answer" in str(vcheck.recommend(noise, "c0", max_missed=0.1))


def test_caps_hold_and_what_is_unknown_is_not_within_them(scores):
    plans = vcheck.recommend(scores, max_missed=0.1, max_cost=5).plans
    assert plans[0]["band"] and all(plan["usd_per_1000"] <= 5 for plan in plans)
    assert all(plan["latency_ms"]["p95"] <= 50 for plan in vcheck.recommend(scores, max_latency=50).plans)
    unpriced = scores[scores["checker"] == "c1"].assign(cost_usd=np.nan)
    unpriced.loc[unpriced.index[:9], ["status", "cost_usd"]] = "no_score", 0.0
    assert vcheck.recommend(unpriced).plans[0]["usd_per_1000"] is None
    capped = vcheck.recommend(unpriced, max_cost=100)
    assert capped.to_dict()["shortfall"] == "caps" and "price is unknown: c1" in str(capped)


def test_too_few_labels_is_told_from_too_weak_a_checker():
    world = World((2.0,))
    few = vcheck.recommend(world.records(100), max_missed=0.05).to_dict()
    assert (few["plans"], few["shortfall"]) == ([], "labels")
    assert 59 <= few["dev"]["hallucinated"] * (1 + few["dev_labels_needed"] / few["dev"]["n"]) < 59 * 1.25
    assert few["labels_needed"] == 2 * few["dev_labels_needed"]
    for weak in (
        vcheck.recommend(world.records(1200), max_missed=0.05, min_precision=0.9),
        vcheck.recommend(World((1.0,), decimals=0).records(1200), max_missed=0.1),
    ):
        assert (weak.plans, weak.to_dict()["labels_needed"]) == ([], None)
        assert str(weak).startswith("No checker here is good enough")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("asked", [{}, {"max_missed": 0.1}, {"min_precision": 0.6, "prevalence": 0.3}])
def test_awkward_records_give_strict_json_and_sentences(scores, asked):
    some = scores[scores["id"] < "a000300"]
    hopeless = [
        some.assign(split="test"),
        some.assign(label=0),
        some.assign(label=1),
        some.assign(score=0.5),
        some.assign(status="error"),
        some.assign(status="no_score"),
        some.assign(status="refused"),
        some[some["id"] == "a000000"],
    ]
    for frame in hopeless:
        result = vcheck.recommend(frame, **asked)
        assert result.plans == [] and json.dumps(result.to_dict(), allow_nan=False) and str(result)
    untested = vcheck.recommend(scores.assign(split="dev"), **asked)
    assert untested.plans[0]["test"] is None and "no test figures" in str(untested)


def test_a_failed_call_is_not_counted_as_a_catch(scores):
    one = scores[scores["checker"] == "c0"]
    failed = one.index % 2 == (one.index // 2) % 2
    with_errors = vcheck.recommend(one.assign(status=np.where(failed, "error", "ok")), max_missed=0.1)
    assert rules(with_errors) == rules(vcheck.recommend(one[~failed], max_missed=0.1)) != []
    assert "no verdict on" in str(with_errors)
    partial = pd.concat([one[~failed], scores[scores["checker"] == "c1"]])
    assert vcheck.recommend(partial).to_dict()["checkers"] == ["c1"]
    assert vcheck.recommend(partial, ["c0", "c1"]).to_dict()["checkers"] == ["c0", "c1"]


def test_a_test_split_that_goes_against_the_promise_is_pointed_out(scores):
    drifted = scores.assign(score=scores["score"].where(scores["split"] == "dev", scores["score"] / 3))
    assert "against the promise" in str(vcheck.recommend(drifted, max_missed=0.1))
    assert "against the promise" not in str(vcheck.recommend(scores, max_missed=0.1))


STATUSES = ["ok"] * 56 + ["no_score", "refused", "too_long", "empty", "error"]
MEMBER = """
import json
from vcheck import Verdict

class Member:
    name, identity = "{name}.py:check", {{"is": "{name}"}}

    async def check(self, answers):
        return [Verdict(**json.loads(answer.answer)["{name}"]) for answer in answers]

check = Member()
"""


def test_a_saved_plan_does_to_each_answer_what_was_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world, rng = PRICED.draw(600, 0), np.random.default_rng(0)
    rows = []
    for number, wrong in enumerate(world.wrong):
        verdicts = {
            name: {"status": status, "cost_usd": cost, "score": round(score, 2) if status == "ok" else None}
            for name, status, cost, score in zip(
                ("cheap", "dear"), rng.choice(STATUSES, 2), (1e-4, 1e-2), world.scores[number], strict=True
            )
        }
        answer = json.dumps(verdicts | {"n": number}, default=float)
        rows.append(
            {"id": f"a{number:03}", "contexts": [f"c{number}"], "answer": answer, "label": int(wrong)}
        )
    for name in ("cheap", "dear"):
        (tmp_path / f"{name}.py").write_text(MEMBER.format(name=name))
    records = vcheck.score(rows, ["cheap.py:check", "dear.py:check"]).to_frame()
    labelled = labelled_answers(records)
    evidence = Evidence.of(labelled, np.ones(len(rows), dtype=bool))
    plans = vcheck.recommend(records, max_missed=0.25).plans
    assert {len(plan["checkers"]) for plan in plans} == {1, 2}

    for number, plan in enumerate(plans, 1):
        vcheck.recommend(records, max_missed=0.25, save="plan.json", plan=number)
        ran = vcheck.score(rows, "plan.json").to_frame().sort_values("id")
        rule = Rule(tuple(map(labelled.checkers.index, plan["checkers"])), plan["threshold"], plan["band"])
        heard = evidence.heard(rule.checkers)
        assert (ran["score"].notna() == (ran["status"] == "ok")).all() and "error" not in set(
            ran["status"][heard]
        )
        held = (ran["score"] == 1) | ~ran["status"].isin(["ok", "no_score"])
        assert (held == rule.flags(evidence))[heard].all()
        assert 1000 * ran["cost_usd"][heard].mean() == pytest.approx(
            rule.spend(evidence.only(heard), None)[0]
        )
        judged = heard & ~labelled.dev & evidence.wrong
        assert 1 - held[judged].mean() == pytest.approx(plan["test"]["missed"]["value"])


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        ({"max_missed": 10}, "like 0.1 or 10%"),
        ({"prevalence": float("nan")}, "--prevalence is nan"),
        ({"max_cost": -1}, "0 or more"),
        ({"checkers": "c11"}, "Did you mean 'c1'"),
        ({"save": "plan"}, "plan.json"),
        ({"plan": 2}, "--save"),
        ({"save": "plan.json", "plan": 99}, "no plan 99"),
    ],
)
def test_bad_options_are_refused(scores, tmp_path, monkeypatch, asked, complaint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vcheck.VcheckError, match=complaint):
        vcheck.recommend(scores, **asked)
    assert not list(tmp_path.iterdir())
