import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from sklearn.metrics import cohen_kappa_score, f1_score

import vcheck
from support.runs import records_in, rows, write_manifest
from vcheck.cli.audit import audit
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.studies.audit.applying import apply
from vcheck.studies.review.candidates import read_candidates
from vcheck.studies.review.log import Review, ReviewLog

REVIEWS = Path("found.reviews.jsonl")
RIGHT, WRONG = {"correct": True, "debatable": False}, {"correct": False, "debatable": False}
VAGUE = {"correct": True, "debatable": True, "cause": "linguistic"}
SCORES = {
    "finder": [0.9, 0.1, 0.8, 0.2, 0.7, 0.3, 0.6, 1, 0, 1, 0, 1],
    "parrot": [0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0],
}


def run(*arguments):
    return CliRunner().invoke(audit, arguments, catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def audited(tmp_path, monkeypatch):
    """Twelve answers, of which `finder` disputes the first seven."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VCHECK_STORE", raising=False)
    monkeypatch.setattr("vcheck.cli.terminal.show_log", lambda: None)
    answers = [row | {name: own[at] for name, own in SCORES.items()} for at, row in enumerate(rows(12))]
    answers[0] |= {"sentences": [answers[0]["answer"]], "sentence_labels": [0], "meta": {"ward": 3}}
    write_manifest(tmp_path / "m.jsonl", answers)
    Path("found.jsonl").write_text(run("find", "m.jsonl", "-c", "import:finder:high=hallucinated"))


def decide(reviewer, round_=1, **decisions):
    found = {each.row.id: each.row for each in read_candidates("found.jsonl")}
    names = {"reviewer": reviewer, "round": round_, "dataset": "m"}
    ReviewLog(REVIEWS).append(
        [
            Review(**names, id=id_, text_hash=found[id_].text_hash, disputed=found[id_].label, **decision)
            for id_, decision in decisions.items()
        ]
    )


def two_reviewers():
    decide("ana", r0=RIGHT, r1=WRONG, r2=RIGHT, r3=VAGUE, r4=RIGHT, r5=RIGHT)
    decide("ben", r0=RIGHT, r1=WRONG, r2=WRONG, r3=RIGHT, r4=WRONG)
    decide("ben", 2, r4=RIGHT)


def test_the_rule_makes_a_clear_and_a_gray_manifest():
    two_reviewers()
    before = {path: path.read_bytes() for path in Path().glob("*.jsonl")}
    report = apply("m.jsonl", REVIEWS)
    clear, gray = (records_in(Path(report.files[name])) for name in ("clear", "gray"))
    assert {row["id"]: row["label"] for row in clear} == {
        f"r{number}": number % 2 ^ (number in (0, 4, 5)) for number in range(12) if number not in (2, 3)
    }
    assert clear[0]["meta"] == {"ward": 3, "original_label": 0, "original_sentence_labels": [0]}
    assert "sentence_labels" not in clear[0]
    assert [(row["id"], row["label"], row["meta"]) for row in gray] == [
        ("r2", None, {"original_label": 0, "cause": "disagreement"}),
        ("r3", None, {"original_label": 1, "cause": "linguistic"}),
    ]
    assert (report.mislabelled, report.confirmed, report.ambiguous) == (3, 1, 2)
    assert (report.reviewed_once, report.unreviewed, report.stale) == (1, 1, 0)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert vcheck.score(report.files["gray"], "length").to_frame()["label"].isna().all()
    assert [(pair["round"], pair["n"], pair["agreement"], pair["kappa"]) for pair in report.agreement] == [
        (1, 5, 0.4, pytest.approx(cohen_kappa_score(list("mcmam"), list("mccmc")))),
        (2, 5, 0.6, pytest.approx(cohen_kappa_score(list("mcmam"), list("mccmm")))),
    ]


def test_ranks_come_from_every_whole_run_on_the_manifest():
    two_reviewers()
    vcheck.score("m.jsonl", ["import:parrot:high=hallucinated", "length"])
    vcheck.score("m.jsonl", "import:parrot:high=faithful", limit=3)
    report = json.loads(run("apply", "m.jsonl", "found.jsonl", "--format", "json"))
    assert report["finders"] == ["import:finder"]
    assert list(report["checkers"]) == ["import:finder", "import:parrot"]
    labels = {
        "original": {number: number % 2 for number in range(12)},
        "clear": {n: n % 2 ^ (n in (0, 4, 5)) for n in range(12) if n not in (2, 3)},
        "gray": {2: 0, 3: 1},
    }
    for name, ranks in {"finder": [2, 1, 2], "parrot": [1, 2, 1]}.items():
        checker = report["checkers"][f"import:{name}"]
        assert [checker[kind]["rank"] for kind in labels] == ranks
        for kind, own in labels.items():
            flags = [SCORES[name][number] >= 0.5 for number in own]
            assert checker[kind]["macro_f1"] == pytest.approx(
                f1_score([*own.values()], flags, average="macro")
            )
    assert report["checkers"]["import:finder"]["lean_by_cause"] == {
        "disagreement": {"n": 1, "supported": 0},
        "linguistic": {"n": 1, "supported": 1},
    }
    shown = " ".join(run("apply", "m.jsonl", str(REVIEWS)).split())
    assert "import:finder * 12 0.413 (2) 0.792 (1) +1" in shown
    assert "import:finder 50% 0% 100%" in shown


def test_with_no_gray_row_the_report_is_still_strict_json():
    decide("ana", r0=RIGHT)
    report = json.loads(run("apply", "m.jsonl", str(REVIEWS), "--format", "json"), parse_constant=pytest.fail)
    assert report["checkers"]["import:finder"]["gray"] == {
        "n": 0,
        "macro_f1": None,
        "auroc": None,
        "rank": None,
    }
    assert report["agreement"] == records_in(Path("m.gray.jsonl")) == []
    assert "1 mislabelled" in run("apply", "m.jsonl", str(REVIEWS))


def test_a_row_that_changed_since_takes_neither_its_review_nor_its_old_score():
    decide("ana", r0=RIGHT, r1=RIGHT, r2=RIGHT)
    answers = rows(12)
    answers[0]["answer"], answers[1]["label"] = "Rewritten.", 0
    write_manifest(Path("m.jsonl"), answers)
    report = apply("m.jsonl", REVIEWS)
    assert [row["label"] for row in records_in(Path("m.clear.jsonl"))[:3]] == [0, 0, 1]
    assert (report.stale, report.checkers["import:finder"]["original"]["n"]) == (2, 11)


def test_other_tools_scores_join_by_id():
    decide("ana", r0=RIGHT)
    records = [
        {"id": f"r{number}", "checker": name, "score": top * (number % 2)}
        for number in range(12)
        for name, top in {"theirs": 1, "percent": 100}.items()
    ]
    report = apply("m.jsonl", REVIEWS, scores=[write_manifest(Path("s.jsonl"), records)])
    assert {name: each["original"]["macro_f1"] for name, each in report.checkers.items()} == {"theirs": 1}
    with pytest.raises(InputError, match="two different scores"):
        apply(
            "m.jsonl",
            REVIEWS,
            scores=[write_manifest(Path("s.jsonl"), [*records, records[0] | {"score": 1}])],
        )


def test_nothing_is_written_for_the_wrong_manifest_or_over_an_input():
    decide("ana", r0=RIGHT)
    with pytest.raises(InputError, match="no review in"):
        apply(write_manifest(Path("other.jsonl"), rows(12)), REVIEWS)
    with pytest.raises(ConfigError, match="is an input"):
        apply("m.jsonl", REVIEWS, candidates=Path("found.jsonl").rename("m.gray.jsonl"))
    assert not list(Path().glob("*.clear.jsonl"))
