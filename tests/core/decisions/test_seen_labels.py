import json
from pathlib import Path

import numpy as np
import pytest

import vcheck
from vcheck.stats.decisions import blend_figures
from vcheck.stats.decisions.labelled import labelled_answers

CHECKER = "def told(answer):\n    return float(answer.answer)\n"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Two answers to a question, the first 120 in dev, and blend.json fitted on those."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blend_figures, "_RESAMPLES", 100)
    Path("mine.py").write_text(CHECKER)
    rng = np.random.default_rng(0)
    made = [
        {
            "id": str(at),
            "question": f"Question {at // 2}?",
            "contexts": ["-"],
            "answer": str(0.3 * label + 0.7 * rng.random()),
            "label": label,
            "split": "dev" if at < 120 else "test",
        }
        for at, label in enumerate(rng.integers(2, size=400).tolist())
    ]
    vcheck.fit(vcheck.score(made, "mine.py:told"), save="blend.json")
    return made


def ids(records, split):
    answers = labelled_answers(records).answers
    return set(answers["id"][answers["split"] == split].astype(int))


def test_a_blends_own_labels_bear_on_no_promise(rows):
    records = vcheck.score(rows, "blend.json").to_frame()
    dev, test = ids(records, "dev"), ids(records, "test")
    assert (len(dev), dev | test) == (120, set(range(120, 400)))
    assert not {at // 2 for at in dev} & {at // 2 for at in test}

    found = vcheck.recommend(records, max_missed=0.3)
    assert found.plans and "made from them or their group: 120." in str(found)
    flipped = records.assign(label=records["label"].where(records["split"] == "test", 1 - records["label"]))
    assert vcheck.recommend(flipped.sample(frac=1, random_state=0), max_missed=0.3) == found


def test_a_plan_remembers_its_own_labels_and_its_members(rows):
    records = vcheck.score(rows, "blend.json").to_frame()
    vcheck.recommend(records, max_missed=0.3, save="plan.json")
    again = vcheck.score(rows, "plan.json").to_frame()
    assert ids(again, "dev") | ids(again, "test") == ids(records, "test")
    assert len(ids(again, "dev")) == 80


def test_another_answer_to_a_seen_question_is_seen_and_other_checkers_keep_every_label(rows):
    rewritten = [row | {"answer": "0.5", "id": f"new{row['id']}"} for row in rows]
    records = vcheck.score(rewritten, ["blend.json", "mine.py:told"]).to_frame()
    assert labelled_answers(records).seen == 120
    assert len(labelled_answers(records, ["mine.py:told"]).answers) == 400


def test_labels_that_were_all_seen_are_refused(rows):
    with pytest.raises(vcheck.VcheckError, match="made from every one of these labels"):
        vcheck.recommend(vcheck.score(rows[:120], "blend.json"), max_missed=0.3)


def test_rate_warns_only_of_labels_that_were_seen(rows):
    used, fresh = (str(vcheck.rate(vcheck.score(some, "blend.json"))) for some in (rows, rows[120:]))
    assert "questions of 120 of these labels" in used
    assert "too narrow" not in fresh


def test_a_blend_of_scores_without_hashes_cannot_vouch_for_its_labels(rows):
    before = vcheck.score(rows, "blend.json").to_frame()
    bare = vcheck.score(rows, "mine.py:told").to_frame().drop(columns=["text_hash", "question_hash"])
    vcheck.fit(bare, save="blend.json")
    assert json.loads(Path("blend.json").read_text())["made_from"] is None
    after = vcheck.score(rows, "blend.json").to_frame()
    assert set(after["checker_hash"]) == set(before["checker_hash"])
    assert "no promise holds: blend.json" in str(vcheck.recommend(after, max_missed=0.3))
    assert "too narrow" in str(vcheck.rate(after))
