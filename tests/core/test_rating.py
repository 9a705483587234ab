import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from statsmodels.stats.proportion import proportion_confint

from support.runs import jsonl
from vcheck import VcheckError, rate
from vcheck.cli.main import vcheck as command

DOC = (Path(__file__).parents[2] / "docs" / "rate.md").read_text(encoding="utf-8")


def version(name="new", size=600, every=10, **fields):
    """Every `every`th answer is hallucinated, and the checker is nearly always right."""
    place = np.arange(size)
    truth = place % every == 0
    return pd.DataFrame(
        {
            "id": [f"{name}{n}" for n in place],
            "checker": "judge",
            "dataset": name,
            "question_hash": [f"q{n}" for n in place],
            "text_hash": [f"{name}-text{n}" for n in place],
            "status": "ok",
            "score": np.where(truth ^ (place % 47 == 3), 0.9, 0.1),
            "truth": truth * 1,
        }
    ).assign(**fields)


def write(path, *frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(frames).to_json(path, orient="records", lines=True)
    return path


@pytest.fixture
def labels(tmp_path):
    def written(*frames, name="labels.jsonl", drawn="random"):
        rows = pd.concat(frames).rename(columns={"truth": "label"}).assign(drawn=drawn)
        return write(tmp_path / name, rows.filter(["dataset", "id", "text_hash", "label", "drawn"]))

    return written


def noted(result, words):
    return any(words in note for note in result.notes)


def test_without_labels_there_is_only_a_flag_rate():
    records = version(split=["dev", "test"] * 300)
    result, flagged = rate(records, max=0.9), (records["score"] > 0.5).sum()
    assert (result.rate, result.ci, result.flag_rate) == (None, None, pytest.approx(flagged / 600))
    assert result.flag_ci == pytest.approx(proportion_confint(flagged, 600, method="wilson"))
    assert result.decision == "cannot_tell"
    assert not result
    assert "not the true hallucination rate" in str(result)
    width = np.diff(proportion_confint(flagged / 6, 100, method="wilson"))[0]
    assert result.width_with_labels["100"] == pytest.approx(width)


@pytest.mark.parametrize(("limit", "decision"), [(0.2, "pass"), (0.03, "fail"), (0.13, "cannot_tell")])
def test_the_gate(labels, limit, decision):
    result = rate(version(), labels=labels(version()[:200]), max=limit)
    assert result.rate == pytest.approx(0.1, abs=0.01)
    assert (result.decision, result.notes) == (decision, ())
    assert ("Not enough labels: get about" in str(result)) == (decision == "cannot_tell")


@pytest.mark.slow
def test_neither_order_nor_scale_matters(labels):
    records, file = version(score=np.random.default_rng(0).random(600)), labels(version()[:200])
    records["score"] = (records["score"] + records["truth"]) / 2
    result = rate(records, labels=file)
    assert rate(records.sample(frac=1, random_state=1), labels=file) == result
    assert rate(records.assign(score=100 * records["score"] - 7), labels=file).ci == pytest.approx(result.ci)


@pytest.mark.slow
def test_picked_labels_and_those_beside_a_random_draw_are_left_out(labels):
    records = version()
    flagged = records[200:].query("score > 0.5")
    drawn = labels(records[:200])
    expected = rate(records, labels=drawn).ci
    for origin in ("picked", None):
        result = rate(records, labels=[drawn, labels(flagged, name="more.jsonl", drawn=origin)])
        assert (result.ci, result.answers, result.labels.left_out) == (expected, 600, len(flagged))


def test_labels_of_unknown_origin_are_assumed_random_and_tested():
    records = version()
    fair = rate(records.assign(label=records["truth"][:200]))
    assert noted(fair, "assumes that they are a random draw")
    assert not noted(fair, "hand-picking")
    assert noted(rate(records.assign(label=records["truth"].where(records["score"] > 0.5))), "hand-picking")


@pytest.mark.slow
def test_a_sample_from_one_data_set_of_two_is_doubted(labels):
    result = rate(
        pd.concat([version("a"), version("b", question_hash=None)]), labels=labels(version("a")[:100])
    )
    assert noted(result, "No label comes from b")


@pytest.mark.slow
@pytest.mark.parametrize("field", ["truth", "text_hash"], ids=["could not tell", "changed since"])
def test_undecided_answers_may_all_be_hallucinated(labels, field):
    drawn = version()[:200]
    drawn = drawn.assign(**{field: drawn[field].mask(drawn.index % 5 == 1, {"text_hash": "x"}.get(field))})
    result = rate(version(), labels=labels(drawn), max=0.2)
    assert (result.labels.used, result.labels.undecided, result.decision) == (160, 40, "cannot_tell")
    assert result.ci[0] < 0.1 < 0.3 < result.ci[1]


def test_unscored_answers_stay_in_the_count(labels):
    records = version()
    records.loc[records["truth"] == 1, ["status", "score"]] = "refused", np.nan
    other = version(size=610, checker="length", family="baseline")
    result = rate(pd.concat([records, other]), labels=labels(records[:200]))
    assert result.statuses == {"ok": 540, "missing": 10, "refused": 60}
    assert result.ci[0] < 0.1 < result.ci[1]


@pytest.mark.parametrize("status", ["error", pytest.param("empty", marks=pytest.mark.slow)])
def test_missing_scores_cannot_pass_a_flag_gate(status):
    new = version(every=5)
    new.loc[new["score"] > 0.5, ["status", "score"]] = status, np.nan
    assert rate(new, baseline=version("old")).decision == "cannot_tell"
    assert (
        rate(version(), baseline=version("old", status=["ok", status] * 300), margin=0.02).decision != "fail"
    )


@pytest.mark.slow
def test_a_paired_gate_on_the_flag_rate():
    same = rate(version(), baseline=version("old"))
    assert (same.change.measure, same.change.matched_by, same.change.matched) == (
        "flag_rate",
        "question",
        600,
    )
    assert same.passed
    assert same.change.ci[1] > 0.005
    assert "flag rate, pass" in same.to_markdown().splitlines()[0]
    assert rate(version(every=5), baseline=version("old")).decision == "fail"
    assert rate(version(), baseline=version("old"), max=0.5).decision == "cannot_tell"


@pytest.mark.slow
def test_how_versions_are_matched():
    ids, others = list(range(600)), [f"other{n}" for n in range(600)]
    by_group = rate(version(group=ids), baseline=version("old", group=ids, question_hash=others))
    by_id = rate(version(id=ids, question_hash=None), baseline=version("old", id=ids, question_hash=None))
    apart = rate(version(id=ids), baseline=version("old", id=ids, question_hash=others))
    assert [found.change.matched_by for found in (by_group, by_id, apart)] == ["group", "id", None]
    assert by_group.change.ci == by_id.change.ci
    assert apart.change.ci[1] == pytest.approx(1.96 * (2 * 0.118 * 0.882 / 600) ** 0.5, rel=0.04)
    assert noted(rate(version(size=400), baseline=version("old")), "0 here and 200 in the baseline")


def test_labels_see_a_regression_that_the_checker_misses(labels, caplog):
    old = version("old")
    new = version(every=5, score=old["score"])
    assert rate(new, baseline=old).passed
    result = rate(new, baseline=old, labels=labels(new[:200], old[:200]))
    assert (result.change.measure, result.decision) == ("rate", "fail")
    assert result.change.delta == pytest.approx(0.1)
    assert not caplog.records


@pytest.mark.slow
def test_the_baselines_labels_do_not_pass_for_the_new_versions(labels):
    old = version()
    new = old.assign(text_hash=old["text_hash"].where(old["truth"] == 0, "rewritten"))
    result = rate(new, baseline=old, labels=labels(old[:200]))
    assert (result.rate, result.change.measure, result.baseline.labels.used) == (None, "flag_rate", 200)
    bare = old.drop(columns=["dataset", "text_hash"])
    with pytest.raises(VcheckError, match="fits an answer in both versions"):
        rate(bare, baseline=bare, labels=labels(bare[:200]))


@pytest.mark.slow
def test_a_changed_or_fitted_checker(labels):
    new, old = version(checker_hash="a", details=[{"fitted": True}] * 600), version("old", checker_hash="b")
    with pytest.raises(VcheckError, match="checker_hash"):
        rate(new, baseline=old)
    result = rate(new, baseline=old, labels=labels(new[:100], old[:100]))
    assert noted(result, "other settings")
    assert noted(result, "was fitted on labels")


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (version(), {"max": 5}, "like 0.05 or 5%"),
        (version(), {"max": float("nan")}, "--max is nan"),
        (version(), {"margin": 0.02}, "--baseline"),
        (version(), {"threshold": 50}, "run from 0.1 to 0.9"),
        (version(), {"checker": "jugde"}, "Did you mean 'judge'"),
        (version(), {"baseline": version(checker="other")}, "in the baseline"),
        (version(), {"baseline": version()[:0]}, "no score records"),
        (version(), {"baseline": []}, "names no scores"),
        (version(), {"baseline": [""]}, "names no scores"),
        (version(checker=["a", "b"] * 300), {}, "--checker: a, b"),
        (version(status="error"), {}, "no score for any answer"),
    ],
)
def test_bad_input(records, options, message):
    with pytest.raises(VcheckError, match=message):
        rate(records, **options)


@pytest.mark.slow
def test_the_command(tmp_path, labels):
    scores, file = write(tmp_path / "new.jsonl", version(checker="<b>|x")), labels(version()[:200])

    def run(*flags):
        return CliRunner().invoke(command, ["rate", str(scores), *map(str, flags)], catch_exceptions=False)

    statuses = [run("--labels", file, "--max", limit).exit_code for limit in ("20%", "0.03", "11%", "few")]
    assert (statuses, run().exit_code, run("--max", "90%").exit_code) == ([0, 1, 3, 2], 0, 3)
    printed = json.loads(run("--labels", file, "--format", "json", "--summary", tmp_path / "pr.md").stdout)
    assert printed == rate(scores, labels=file).to_dict()
    assert (printed["v"], len(printed["ci"])) == (1, 2)
    assert (tmp_path / "pr.md").read_text() == run("--labels", file, "--format", "markdown").stdout
    assert r"\<b\>\|x" in (tmp_path / "pr.md").read_text()


def snippet(language):
    return re.search(rf"```{language}\n(.*?)```", DOC, re.DOTALL)[1]


@pytest.mark.slow
@pytest.mark.parametrize(("every", "status"), [(100, 0), (5, 1)])
def test_the_documented_pytest_assertion(tmp_path, labels, every, status):
    records = version(every=every)
    write(tmp_path / "vcheck-scores/answers/judge.jsonl", records)
    labels(records[:300], name="answers.labels.jsonl")
    (tmp_path / "test_it.py").write_text(snippet("python"))
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert ("Fail: the hallucination rate is above 5%" in done.stdout) == bool(status)


@pytest.mark.slow
def test_the_documented_github_job(tmp_path, vcheck):
    (tmp_path / "eval").mkdir()
    for name, every in (("eval/baseline.jsonl", 10), ("new.jsonl", 5)):
        answers = [f"Dose {n}." if n % every else "Quite unrelated words." for n in range(300)]
        rows = [{"question": f"Q{n}?", "contexts": [f"Dose {n}."], "answer": answers[n]} for n in range(300)]
        (tmp_path / name).write_text(jsonl(rows))
    job = (
        snippet("yaml")
        .replace("-c nli > /dev/null", "-c novel-words")
        .replace("$GITHUB_STEP_SUMMARY", "pr.md")
    )
    statuses = [vcheck(*shlex.split(line)).returncode for line in re.findall(r"run: vcheck (.*)", job)]
    assert statuses == [0, 1]
    assert "+10.0 points" in (tmp_path / "pr.md").read_text()
