import json

import pytest
from rich.cells import cell_len

import vcheck as library
from support.browser import chromium
from support.flagging import Literal, row
from vcheck.cli import flag_view

CHECK = "def check(answer):\n    return 0.9 if 'warm' in answer.answer else 0.1\n"
MARKUP = "<img src=x onerror=alert(1)>"
ROWS = [
    row(
        f"Grass is green.\nSnow {MARKUP} \x1b[2J is warm. Coal is black.",
        id="a",
        question=f"雪 {MARKUP} " * 9,
    ),
    row("Grass is green [7].", id="b"),
    row("Grass is green.", [], id="c"),
    row("Grass is green.", id="d"),
]


def test_a_pipe_gets_a_line_for_every_answer_and_a_bad_row_exits_1(vcheck, tmp_path):
    (tmp_path / "mine.py").write_text(CHECK)
    lines = [json.dumps(row("Grass is green [2]. Snow is warm.", id="a")), "{", json.dumps(ROWS[2])]
    done = vcheck("flag", "-c", "mine.py", stdin="\n".join(lines))
    first, second = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, second["status"]) == (1, "no_context")
    assert first.pop("claims")[1] == {
        "start": 20,
        "end": 33,
        "text": "Snow is warm.",
        "status": "unsupported",
        "score": 0.9,
        "cited": [],
        "bad_citations": [],
        "evidence": {"source": 1, "start": 16, "end": 33, "text": "Snow is not warm."},
        "reason": None,
    }
    assert first == {
        "v": 1,
        "id": "a",
        "dataset": "stdin",
        "checker": "mine.py:check",
        "status": "unsupported",
        "flagged": True,
        "question": "",
        "answer": "Grass is green [2]. Snow is warm.",
    }
    assert "stdin, line 2" in done.stderr
    assert "flagged 2 of 2 answers" in done.stderr


def test_json_is_one_summary_and_findings_exit_0(vcheck, tmp_path):
    (tmp_path / "mine.py").write_text(CHECK)
    stdin = "\n".join(map(json.dumps, ROWS))
    done = vcheck(
        "flag", "-", "-c", "mine.py", "--format", "json", "--top", 1, "--html", "a/f.html", stdin=stdin
    )
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["v"], summary["rows"], summary["flagged"]) == (0, 1, 4, 3)
    assert [answer["id"] for answer in summary["answers"]] == ["b"]
    page = (tmp_path / "a" / "f.html").read_text()
    assert page.count("<article") == 1
    assert "the worst 1 of the 3" in page


def test_the_terminal_view_fits_and_text_cannot_drive_it(tmp_path, capsys):
    flag_view.show(library.flag(ROWS, Literal(), store=tmp_path), 2, has_page=False)
    shown = capsys.readouterr().out
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert "\x1b" not in shown
    flat = " ".join(shown.split())
    assert "contradicted 0.96 Snow <img" in flat
    assert "source [2] Snow is not warm." in flat
    assert "[7] names a source that does not exist." in flat
    assert "1 more to look at" in flat


def test_the_page_shows_200_unless_told_otherwise(tmp_path):
    rows = [row("Snow is warm.", id=f"r{number}") for number in range(205)]
    for top, shown in ((None, 200), (203, 203)):
        library.flag(rows, Literal(), store=tmp_path, top=top, html=tmp_path / "f.html")
        assert (tmp_path / "f.html").read_text().count("<article") == shown


@pytest.mark.slow
def test_the_page_in_a_browser(tmp_path):
    library.flag(ROWS, Literal(), store=tmp_path, html=tmp_path / "f.html")
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 1100, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "f.html").as_uri())
        warm = page.locator("article").nth(1)
        mark, quote = warm.locator("mark"), warm.locator("blockquote b")
        assert mark.inner_text() == f"Snow {MARKUP} \\x1b[2J is warm."
        assert quote.inner_text() == "Snow is not warm."
        assert "contradicted" in warm.locator(".badge").inner_text()
        assert warm.locator(".said").inner_text().startswith("Grass is green.\nSnow")
        assert warm.locator(".said").inner_text().endswith("Coal is black.")
        assert mark.bounding_box()["x"] + mark.bounding_box()["width"] < quote.bounding_box()["x"]
        assert (page.locator("article").count(), page.locator("img, script").count(), len(requests)) == (
            3,
            0,
            1,
        )
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
