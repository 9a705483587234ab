import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vcheck.manifests.errors import InputError
from vcheck.studies.review.log import Review, ReviewLog, Undo, read_reviews


def about(id, reviewer="ann", round=1):
    return {"reviewer": reviewer, "dataset": "d", "id": id, "text_hash": "h", "round": round}


def review(*place, correct=True, note=""):
    return Review(**about(*place), disputed=0, correct=correct, debatable=False, note=note)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c.reviews.jsonl"


def test_the_latest_entry_stands_and_none_is_erased(path):
    entries = [review("a"), review("b"), review("a", "ben"), Undo(**about("b")), review("a", correct=False)]
    log = ReviewLog(path)
    for entry in entries:
        log.append([entry])
    assert read_reviews(path) == [entries[2], entries[4]]
    assert len(path.read_text().splitlines()) == 5
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_second_look_goes_with_the_first(path):
    ReviewLog(path).append([review("a"), review("a", "ann", 2), Undo(**about("a"))])
    assert read_reviews(path) == []


@pytest.mark.parametrize(
    ("disputed", "correct", "debatable", "label"),
    [
        (0, True, False, 1),
        (1, True, False, 0),
        (0, False, False, 0),
        (1, False, False, 1),
        (1, True, True, None),
    ],
)
def test_the_label_that_a_review_implies(disputed, correct, debatable, label):
    assert Review(**about("a"), disputed=disputed, correct=correct, debatable=debatable).label == label


@settings(max_examples=25)
@given(cut=st.integers(0, 190), zeros=st.booleans())
def test_a_line_cut_off_anywhere_costs_only_itself(tmp_path_factory, cut, zeros):
    path = tmp_path_factory.mktemp("cut") / "reviews.jsonl"
    ReviewLog(path).append([review("a"), review("b", note="é" * 20)])
    first, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first + second[:cut] + b"\0" * 9 * zeros)
    ReviewLog(path).append([review("c")])
    assert [decision.id for decision in read_reviews(path)] == ["a", "c"]


def test_a_whole_last_line_needs_no_line_end(path):
    ReviewLog(path).append([review("a")])
    path.write_bytes(path.read_bytes().rstrip())
    ReviewLog(path).append([review("b")])
    assert [decision.id for decision in read_reviews(path)] == ["a", "b"]


def test_two_writers_keep_each_others_entries(path):
    one, other = ReviewLog(path), ReviewLog(path)
    for log, id in zip([one, other, one], "abc", strict=True):
        log.append([review(id)])
    assert [decision.id for decision in read_reviews(path)] == ["a", "b", "c"]


def test_an_entry_is_in_the_file_when_that_is_synced(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.read_bytes())))
    ReviewLog(path).append([review("a")])
    assert (path.stat().st_ino, path.read_bytes()) in synced


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes", "line 1 is not a saved review"),
        ('\n{"kind":"undo"\n{}\n', "line 2 is not a saved review"),
        ('{"kind":"second_round","v":2,"reviewer":"ann"}\n', "newer vcheck"),
    ],
)
def test_another_file_is_refused_and_left_alone(path, content, message):
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        ReviewLog(path).append([review("a")])
    assert path.read_text() == content
