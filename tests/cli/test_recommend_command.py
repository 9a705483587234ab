import json

import pytest

from support.decision_worlds import World


def lines(frame):
    return frame.to_json(orient="records", lines=True)


@pytest.mark.slow
def test_it_saves_the_best_plan_from_labels_that_came_later(vcheck, tmp_path):
    scores = World((2.0, 3.0), prices=(0.1, 10)).records(1200)
    (tmp_path / "labels.jsonl").write_text(
        lines(scores[["id", "label"]].drop_duplicates().assign(drawn="random"))
    )
    flags = "--max-missed 10% --max-cost 5 --labels labels.jsonl --save plan.json --format json".split()
    done = vcheck("recommend", "-", *flags, stdin=lines(scores.drop(columns="label")))
    assert done.returncode == 0, done.stderr
    best, saved = json.loads(done.stdout)["plans"][0], json.loads((tmp_path / "plan.json").read_text())
    assert best["promise"]["max_missed"] == 0.1 and best["usd_per_1000"] <= 5
    assert [member["checker"] for member in saved["members"]] == best["checkers"] == ["c0", "c1"]
    assert (saved["band"], saved["threshold"]) == (best["band"], best["threshold"])


@pytest.mark.slow
def test_with_no_plan_it_saves_nothing_and_exits_3(vcheck, tmp_path):
    few = lines(World((2.0,)).records(40))
    done = vcheck("recommend", "-", "--max-missed", "0.05", "--save", "plan.json", stdin=few)
    assert done.returncode == 3 and done.stdout.startswith("Not enough labels: get about")
    assert not (tmp_path / "plan.json").exists()
