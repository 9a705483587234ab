import random

import pytest
from scipy.stats import chisquare

from support.reviewing import RIGHT, VAGUE, WRONG, answer, candidate, queue_of, write
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.label_files import read_labels
from vcheck.studies.review.items import read_material, shuffled_groups
from vcheck.studies.review.queue import Queue, Refused
from vcheck.studies.review.words import marked_answer

PAIRS = [answer(number, group=f"g{number // 2}") for number in range(12)]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rows.jsonl"


def ids(items):
    return [item.row.id for item in items]


def labels(queue):
    return [(label.id, label.label, label.drawn) for label in read_labels(queue.labels_path)]


def test_the_order_depends_on_the_seed_and_not_on_the_file(file):
    order = ids(queue_of(file, PAIRS).assigned("ann", 1))
    assert ids(queue_of(file, random.Random(1).sample(PAIRS, 12)).assigned("ben", 1)) == order
    assert ids(queue_of(file, seed=1).assigned("ann", 1)) != order


def test_large_and_small_groups_are_as_likely_to_come_first(file):
    rows = [
        answer(f"{size}-{n}", group=f"g{size}-{n}", question=f"{size}")
        for size in (1, 2, 9)
        for n in range(size)
    ]
    items = list(queue_of(file, rows).items.values())
    first = [len(shuffled_groups(items, seed)[0]) for seed in range(120)]
    assert chisquare([first.count(size) for size in (1, 2, 9)]).pvalue > 0.01


def test_two_versions_answers_to_a_question_come_together_in_either_order(tmp_path):
    files = [
        write(tmp_path / f"{name}.jsonl", [answer(n, dataset=name, group=f"{name}{n}") for n in range(20)])
        for name in ("old", "new")
    ]
    queue = Queue(read_material(files), limit=19)
    rows = [item.row for item in queue.assigned("ann", 1)]
    assert len(rows) == 20
    assert [row.id for row in rows[::2]] == [row.id for row in rows[1::2]]
    assert {row.dataset for row in rows[::2]} == {"old", "new"}
    assert queue.labels_path == tmp_path / "new+old.labels.jsonl"


def test_only_whole_groups_before_the_first_gap_are_random(file):
    queue = queue_of(file, PAIRS)
    items = queue.assigned("ann", 1)
    for position, label in {0: 1, 1: None, 2: 0, 4: 1, 5: 1}.items():
        queue.decide("ann", items[position], 1, {"label": label})
    assert [label[1:] for label in labels(queue)] == [
        *[(1, "random"), (None, "random")],
        *[(0, "picked"), (1, "picked"), (1, "picked")],
    ]
    queue.decide("ann", items[3], 1, {"label": 0})
    assert [(id, drawn) for id, _, drawn in labels(queue)] == [(id, "random") for id in ids(items[:6])]
    queue.undo("ann", items[0], 1)
    assert {drawn for *_, drawn in labels(queue)} == {"picked"}


def test_answers_labelled_before_join_the_sample_as_their_turn_comes(file):
    rows = [answer(number) for number in range(6)]
    order = ids(queue_of(file, rows).assigned("ann", 1))
    queue = queue_of(file, [row | {"label": 1} if row["id"] in order[::2] else row for row in rows])
    assert ids(queue.assigned("ann", 1)) == order[1::2]
    queue.decide("ann", queue.assigned("ann", 1)[0], 1, {"label": 0})
    assert labels(queue) == [(id, label, "random") for id, label in zip(order, [1, 0, 1], strict=False)]
    assert ids(queue_of(file, relabel=True).assigned("ann", 1)) == order


def test_labels_from_candidates_are_picked(file):
    queue = queue_of(file, [candidate(number) for number in range(4)])
    for item, answers in zip(queue.assigned("ann", 1), [RIGHT, RIGHT, WRONG, VAGUE], strict=True):
        queue.decide("ann", item, 1, answers)
    assert labels(queue) == [(f"id-{n}", label, "picked") for n, label in enumerate([1, 0, 0, None])]

    blind = queue_of(file.with_name("blind.jsonl"), [candidate(0)], relabel=True)
    blind.decide("ann", blind.assigned("ann", 1)[0], 1, {"label": 1})
    assert labels(blind) == [("id-0", 1, "picked")]


def test_a_second_round_settles_a_disagreement_and_closes_the_first(file):
    queue = queue_of(file, [candidate(number) for number in range(3)])
    items = queue.assigned("ann", 1)
    for item, answers in zip(items, [RIGHT, RIGHT, VAGUE], strict=True):
        queue.decide("ann", item, 1, answers)
    with pytest.raises(Refused, match="Nobody else"):
        queue.begin_second_round("ann")
    for item, answers in zip(items, [WRONG, RIGHT, VAGUE | {"cause": "other"}], strict=True):
        queue.decide("ben", item, 1, answers)
    assert labels(queue)[0][1] is None
    assert queue.assigned("ben", 2) == []
    with pytest.raises(Refused, match="not part of your second round"):
        queue.decide("ben", items[0], 2, RIGHT)

    queue.begin_second_round("ben")
    assert ids(queue.assigned("ben", 2)) == ["id-0"]
    with pytest.raises(Refused, match="cannot change"):
        queue.undo("ben", items[0], 1)
    queue.decide("ben", items[0], 2, RIGHT)
    assert labels(queue)[0][1] == 1
    assert queue_of(file).progress("ben", 2) == (1, 1)


def test_a_decision_sent_twice_is_saved_once_and_another_is_refused(file):
    queue = queue_of(file, [candidate(0)])
    (item,) = queue.assigned("ann", 1)
    queue.decide("ann", item, 1, RIGHT)
    queue.decide("ann", item, 1, RIGHT)
    with pytest.raises(Refused, match="earlier answer stands"):
        queue.decide("ann", item, 1, WRONG)
    assert len(queue.log.path.read_text().splitlines()) == 1
    assert queue.known_as(" ANN ") == "ann"


@pytest.mark.parametrize("change", [{"answer": "Another."}, {"label": 1}])
def test_a_changed_row_is_asked_again(file, change):
    queue = queue_of(file, [candidate(0)])
    queue.decide("ann", queue.assigned("ann", 1)[0], 1, RIGHT)
    queue = queue_of(file, [candidate(0, **change)])
    assert (queue.progress("ann", 1), queue.labels()) == ((0, 1), [])


def test_files_of_other_work_are_never_taken_over(file):
    queue = queue_of(file, PAIRS, seed=7)
    with pytest.raises(ConfigError, match="would be overwritten"):
        Queue(queue.material, labels=file)
    queue.decide("ann", queue.assigned("ann", 1)[0], 1, {"label": 1})
    with pytest.raises(ConfigError, match="Add --seed 7"):
        queue_of(file)
    with pytest.raises(ConfigError, match="would be overwritten"):
        Queue(queue.material, reviews=file.with_name("other.jsonl"))
    with pytest.raises(ConfigError, match="holds labels"):
        queue_of(file, [candidate(0)])


def test_input_with_nothing_to_ask(file):
    with pytest.raises(ConfigError, match="--relabel"):
        queue_of(file, [answer(0, label=1)])
    with pytest.raises(InputError, match="nothing to review"):
        queue_of(file, [])


def test_doubted_words_are_merged_and_kept_within_the_answer(file):
    dissents = [
        {"checker": "a", "score": 1, "spans": spans} for spans in ([[2, 4], [8, 99]], [[3, 6], [7, 7]])
    ]
    (item,) = queue_of(file, [candidate(0, answer="😀 abcd efg", dissents=dissents)]).items.values()
    assert marked_answer(item.case) == ["😀 ", "abcd", " e", "fg", ""]
