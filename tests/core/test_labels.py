import json

import pytest

from support.runs import jsonl
from vcheck import VcheckError, read_scores
from vcheck.manifests.label_files import Label, read_labels, write_labels

RECORDS = [
    {
        "id": name,
        "checker": checker,
        "score": score,
        "dataset": dataset,
        "text_hash": f"t{name}",
        "label": label,
    }
    for checker in ("x", "y")
    for dataset, name, score, label in [
        ("a", "1", 0.1, None),
        ("a", "2", 0.9, 0),
        ("b", "2", 0.2, 0),
        ("a", "3", 0.5, 1),
    ]
]


def labelled(folder, text):
    (folder / "scores.jsonl").write_text(jsonl(RECORDS))
    (folder / "labels").write_text(text if isinstance(text, str) else jsonl(text))
    frame = read_scores(folder / "scores.jsonl", labels=folder / "labels")
    assert frame["label"].dtype == float
    return frame.fillna({"label": -1, "drawn": ""})[["label", "drawn"]].to_numpy().tolist()


def test_labels_reach_every_record_of_their_answer(tmp_path, caplog):
    labels = [
        {"id": 1, "label": 0, "drawn": "random"},
        {"dataset": "a", "id": "2", "text_hash": "t2", "label": 1, "drawn": "picked"},
        {"dataset": "b", "id": "2", "text_hash": "edited", "label": 1},
        {"id": "3", "label": None, "drawn": "random"},
        {"id": "4", "label": 1},
    ]
    assert labelled(tmp_path, labels) == [[0, "random"], [1, "picked"], [0, ""], [1, ""]] * 2
    assert "1 of its 5" in caplog.text
    assert "text has changed" in caplog.text


def test_an_empty_field_is_unknown_and_an_empty_file_is_pointed_out(tmp_path, caplog):
    assert labelled(tmp_path, [{"id": "1", "dataset": "", "text_hash": "", "label": 1}])[0] == [1, ""]
    assert labelled(tmp_path, "")[0] == [-1, ""]
    assert "holds no labels" in caplog.text


def test_a_spreadsheet_will_do(tmp_path):
    assert labelled(tmp_path, "ID;Label;Drawn\r\n1;Hallucinated;Random\r\n")[0] == [1, "random"]


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ([{"id": "2", "label": 1}], "Add its `dataset`"),
        ([{"id": "1", "label": 1}, {"id": "1", "label": 0}], "two different labels"),
        ([{"id": "9", "label": 1}], "None of the labels"),
        ([{"id": "1", "label": 0}, {"id": "3", "label": "yes"}], "line 2.*could mean either"),
        ([{"id": "1"}], "line 1: there is no `label`"),
        ([{"label": 1}], "line 1.*`id`"),
        ([{"id": "1", "label": 1, "drawn": "by hand"}], "`drawn` must be"),
        ([{"v": 2, "id": "1", "label": 1}], "newer vcheck"),
    ],
)
def test_slips_are_named(tmp_path, labels, complaint):
    with pytest.raises(VcheckError, match=complaint):
        labelled(tmp_path, labels)


def test_what_is_written_is_read(tmp_path):
    labels = [
        Label(dataset="a", id=" é 1", text_hash="0123", label=1, drawn="random"),
        Label(id="2", label=None),
    ]
    write_labels(tmp_path / "labels.jsonl", labels)
    assert read_labels(tmp_path / "labels.jsonl") == labels


def test_stats_measures_on_them(tmp_path, vcheck):
    scores = [{"id": n, "checker": "x", "score": n / 10} for n in range(10)]
    (tmp_path / "labels.jsonl").write_text(
        jsonl({"id": n, "label": int(n in (1, 3)), "drawn": "picked"} for n in range(4))
    )
    done = vcheck("stats", "-", "--labels", "labels.jsonl", "--format", "json", stdin=jsonl(scores))
    assert json.loads(done.stdout)["checkers"]["x"]["macro"]["auroc"] == 0.75
    assert "picked" in done.stderr
