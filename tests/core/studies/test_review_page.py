"""The real command, in Chromium."""

import signal

import pytest

from support.browser import chromium
from support.reviewing import answer, candidate, reviewing, write
from vcheck.manifests.label_files import read_labels
from vcheck.studies.review.log import read_reviews

pytestmark = pytest.mark.slow

MARKUP = '</script><img src=x onerror="document.title=1"><b>{{ 7 * 7 }}</b> &amp;'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Tabs of one browser profile. Any script error or breach of the page's policy fails the test."""
    profile, complaints = browser.new_context(), []

    def open_tab(link):
        tab = profile.new_page()
        tab.on("pageerror", complaints.append)
        tab.on("console", lambda line: "Failed to load" in line.text or complaints.append(line.text))
        tab.goto(link)
        return tab

    yield open_tab
    profile.close()
    assert complaints == []


def sees(tab, text):
    tab.get_by_text(text).locator("visible=true").first.wait_for()


def press(tab, keys, then):
    for key in keys:
        tab.keyboard.press(key)
    sees(tab, then)


def test_two_reviewers_a_reload_and_a_kill_lose_no_decision(open_tab, tmp_path):
    file = write(tmp_path / "c.jsonl", [candidate(number) for number in range(3)])
    with reviewing(file, "ann", "ben") as server:
        ann, ben = open_tab(server.links["ann"]), open_tab(server.links["ben"])
        sees(ann, "Reason 0.")
        press(ann, "nc", "1 of 3 done")
        press(ann, "u", "0 of 3 done")
        press(ann, [*"mcy", "Enter", *"yc"], "Answer 1.")
        ann.reload()
        sees(ann, "1 of 3 done")
        press(ann, "yd4", "2 of 3 done")

        sees(ben, "0 of 3 done")
        ben.get_by_role("button", name="answer is supported").click()
        ben.get_by_role("button", name="Clear-cut").click()
        sees(ben, "1 of 3 done")
        server.kill()
        server.wait()

    press(ann, "nc", "Not saved yet")
    sees(ann, "open the new link")
    sees(ann, "2 of 3 done")
    press(ben, "yd4", "Not saved yet")
    ben.close()
    assert len(read_reviews(tmp_path / "c.reviews.jsonl")) == 3

    with reviewing(file, "ann", "ben") as server:
        sees(open_tab(server.links["ann"]), "3 of 3 done")
        sees(ann, "3 of 3 done")
        ben = open_tab(server.links["ben"])
        sees(ben, "2 of 3 done")
        press(ben, "nc", "The first round is done")

        ben.get_by_role("button", name="Go to the second round").click()
        ben.get_by_role("button", name="Begin").click()
        sees(ben, "You said: the check is wrong, and it is clear-cut")
        ben.reload()
        sees(ben, "0 of 1 done")
        press(ben, "yc", "The second round is done")
        server.send_signal(signal.SIGINT)
        assert "ben: 3 of 3 done, and 1 of 1 in the second round" in server.stderr.read()
        assert server.wait() == 0

    reviews = read_reviews(tmp_path / "c.reviews.jsonl")
    assert sorted((r.reviewer, r.round, r.id, r.correct, r.cause, r.note) for r in reviews) == [
        ("ann", 1, "id-0", True, None, "cy"),
        ("ann", 1, "id-1", True, "numerical", ""),
        ("ann", 1, "id-2", False, None, ""),
        ("ben", 1, "id-0", False, None, ""),
        ("ben", 1, "id-1", True, "numerical", ""),
        ("ben", 1, "id-2", False, None, ""),
        ("ben", 2, "id-0", True, None, ""),
    ]
    assert [label.label for label in read_labels(tmp_path / "c.labels.jsonl")] == [1, None, 0]


def test_labelling_keeps_the_labels_file_and_takes_no_slip_for_a_decision(open_tab, tmp_path):
    file = write(tmp_path / "m.jsonl", [answer(number) for number in range(9)])
    with reviewing(file, "ann") as server:
        tab, shown = open_tab(server.links["ann"]), []
        sees(tab, "0 of 9 done")
        for done, key in enumerate("ynt", 1):
            shown.append("id-" + tab.inner_text("#answer")[-2])
            tab.keyboard.down(key)
            sees(tab, f"{done} of 9 done")
            tab.keyboard.down(key)
            tab.keyboard.up(key)
        shown.append("id-" + tab.inner_text("#answer")[-2])
        tab.get_by_role("button", name="some of it is not").dblclick(delay=150)
        tab.reload()
        sees(tab, "4 of 9 done")
    labels = [(label.id, label.label, label.drawn) for label in read_labels(tmp_path / "m.labels.jsonl")]
    assert labels == [(id, label, "random") for id, label in zip(shown, [0, 1, None, 1], strict=True)]


def test_text_stays_text_and_long_text_leaves_the_buttons_in_reach(open_tab, tmp_path):
    dissents = [{"checker": MARKUP, "score": 0.9, "rationale": MARKUP, "spans": [[2, 11]]}]
    texts = {
        "question": MARKUP,
        "answer": "😀 " + MARKUP,
        "contexts": [MARKUP, "W" * 400, "Long text. " * 3000],
    }
    with reviewing(write(tmp_path / "c.jsonl", [candidate(0, dissents=dissents, **texts)]), "<i>a") as server:
        tab = open_tab(server.links["<i>a"])
        sees(tab, "Reviewing as <i>a")
        sees(tab, "0 of 1 done")
        assert tab.inner_text("main").count(MARKUP) == 4
        assert tab.inner_text("mark") == "</script>"
        assert tab.locator("img, i, main b").count() == 0
        press(tab, "yd", "main reason")
        for width, height in [(1280, 680), (1024, 680), (360, 700)]:
            tab.set_viewport_size({"width": width, "height": height})
            page = tab.evaluate(
                "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
            )
            assert page[0] == width and (page[1] == height or width == 360)
