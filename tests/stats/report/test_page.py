import re
from html.parser import HTMLParser

import numpy as np
import pytest

from support.browser import chromium
from support.studies import HOSTILE, study
from vcheck.stats import analyze
from vcheck.stats.reading import read_result
from vcheck.stats.report.figures import CHARTS
from vcheck.stats.report.page import render_html
from vcheck.stats.report.sheets import sheets
from vcheck.stats.report.shell import printable


class Page(HTMLParser):
    def __init__(self, analysis):
        super().__init__()
        self.html, self.tags, self.sections, self.texts = render_html(analysis), set(), [], []
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "section":
            self.sections.append(dict(attributes)["id"])

    def handle_data(self, text):
        self.texts.append(text)


def analysed(records, **options):
    return analyze(records, **{"resamples": 200, "all_tables": True, "prevalences": [0.1], **options})


@pytest.fixture(scope="module")
def hostile():
    groups = {name: [name] for name in HOSTILE[:3]}
    analysis = analysed(study(HOSTILE, datasets=HOSTILE, answers=40), compare=HOSTILE[0], groups=groups)
    return analysis, Page(analysis)


def test_names_stay_text(hostile):
    _, page = hostile
    assert "script" not in page.tags
    assert {printable(name) for name in HOSTILE} <= set(page.texts)
    assert not re.search("[\x07\ufffe\u202e]", page.html)
    assert re.search(r">&lt;/text&gt;&lt;script&gt;[^<]*</(text|tspan)>", page.html)


def test_the_page_holds_everything_in_reading_order(hostile):
    analysis, page = hostile
    assert page.sections == ["summary", *CHARTS, "tables", "glossary"]
    words = [
        *read_result(analysis),
        *analysis.notes,
        *(sheet.title for sheet in sheets(analysis).values()),
    ]
    assert set(map(printable, words)) <= set(page.texts)
    assert "".join(page.texts).strip().endswith(printable(analysis.signature))


TWO = study(["a", "b"], datasets=["d"])
LABELLED = {"ranking", "flags", "differences", "cost", "roc", "reliability"}
AWKWARD = {
    "no labels": (TWO.drop(columns="label"), LABELLED),
    "one class": (TWO.assign(label=1), LABELLED),
    "one checker": (TWO.query("checker == 'a'"), {"differences", "cost"}),
    "five rows": (TWO.query("id < 5"), set()),
    "bare records": (TWO[["id", "checker", "score", "label"]], {"latency", "cost"}),
    "constant, free and instant": (TWO.assign(score=0.5, cost_usd=0, latency_ms=0), {"flags", "cost"}),
    "verdicts": (TWO.assign(score=TWO["score"].round()), set()),
    "another scale": (TWO.assign(score=TWO["score"] * 100 - 30), {"flags", "reliability"}),
    "no rows in common": (
        TWO.query("(checker == 'a') == (id < 60)"),
        {"ranking", "flags", "differences", "cost"},
    ),
    "no scores": (TWO.assign(score=np.nan), set(CHARTS)),
}


@pytest.mark.parametrize(("records", "left_out"), AWKWARD.values(), ids=AWKWARD)
@pytest.mark.slow
def test_awkward_input_gets_a_chart_or_a_reason(records, left_out):
    page = Page(analysed(records))
    left_out = {*left_out, "datasets"}
    assert set(CHARTS) - set(page.sections) == left_out
    assert {f"{CHARTS[name][0]}." for name in left_out} <= set(page.texts)
    assert not re.search(r"\b(nan|NaN|None|undefined|null|Infinity)\b", page.html)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.slow
def test_chromium_shows_it_offline_on_a_desktop_a_phone_and_paper(browser, hostile, tmp_path):
    file = tmp_path / "report.html"
    file.write_text(hostile[1].html, encoding="utf-8")
    tab, requests, complaints = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", complaints.append)
    tab.goto(file.as_uri())

    for width in (1280, 800, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.locator("svg:visible").count() == len(CHARTS)
    scales = tab.locator("svg:visible").evaluate_all(
        "all => all.map(s => s.clientWidth / s.viewBox.baseVal.width)"
    )
    # Names of nothing but the widest letter are as bad as it gets.
    assert min(scales) > 0.6

    tab.locator("#flags label").last.click()
    shown = tab.locator("#flags figure").evaluate_all("all => all.map(figure => figure.checkVisibility())")
    assert shown == [False, False, False, True]

    tab.set_viewport_size({"width": 680, "height": 800})  # A4, less its margins
    tab.emulate_media(media="print")
    assert tab.locator("figure:visible").count() == tab.locator("figure").count()
    cut_off = "all => all.filter(b => b.scrollHeight > b.clientHeight || b.scrollWidth > b.clientWidth + 1)"
    assert tab.locator(".scroll").evaluate_all(cut_off + ".map(box => box.ariaLabel)") == []

    assert (requests, complaints) == ([file.as_uri()], [])


@pytest.mark.slow
def test_the_policy_stops_a_request(browser, hostile, serve, tmp_path):
    asked = []
    server = serve(asked.append)
    file = tmp_path / "report.html"
    image = f'<main><img src="http://127.0.0.1:{server.port}/">'
    file.write_text(hostile[1].html.replace("<main>", image), encoding="utf-8")
    tab = browser.new_page()
    with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
        tab.goto(file.as_uri())
    assert asked == []
