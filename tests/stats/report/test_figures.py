from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.studies import study
from vcheck.stats import StatsError, analyze
from vcheck.stats.report.drawing import CHARACTER_WIDTH, NARROW, WIDE, to_svg, wrap
from vcheck.stats.report.figures import CHARTS, plan_figures, save_figures
from vcheck.stats.report.shell import printable

SVG = "{http://www.w3.org/2000/svg}"


def plan(records, **options):
    return plan_figures(analyze(records, resamples=400, all_tables=True, **options))


def only(figure):
    (view,) = figure.views
    return view


@pytest.fixture(scope="module")
def analysis():
    groups = {"first": ["real"], "rest": ["made", "more"]}
    records = study(list("abcdefg"), datasets=["real", "made", "more"])
    return analyze(records, resamples=400, all_tables=True, compare="b", margin=0.05, groups=groups)


@pytest.mark.slow
def test_every_chart_is_valid_vega_lite_and_fits_a_phone(analysis):
    figures, left_out = plan_figures(analysis)
    assert list(figures) == list(CHARTS) and not left_out
    for name, figure in figures.items():
        chart = figure.views[0].draw(NARROW)
        chart.to_dict(validate=True)
        assert 280 < float(ElementTree.fromstring(to_svg(chart)).get("width")) < 360, name


def test_the_marks_stand_where_the_numbers_say(analysis):
    svg = ElementTree.fromstring(to_svg(only(plan_figures(analysis)[0]["ranking"]).draw(WIDE)))

    def across(element):
        return float(element.get("transform").removeprefix("translate(").split(",")[0])

    ticks = {text.text: across(text) for text in svg.iter(f"{SVG}text") if text.text in ("0.6", "0.9")}
    (marks,) = (g for g in svg.iter(f"{SVG}g") if g.get("class", "").startswith("mark-symbol role-mark"))
    read_off = [0.6 + 0.3 * (across(mark) - ticks["0.6"]) / (ticks["0.9"] - ticks["0.6"]) for mark in marks]
    assert read_off == pytest.approx(list(analysis.macro["auroc"]), abs=0.002)


def test_the_dumbbell_sets_the_groups_side_by_side_without_baselines(analysis):
    (sheet,) = plan_figures(analysis)[0]["datasets"].tables
    a = analysis.aurocs.set_index(["checker", "dataset"])["auroc"]["a"]
    first, rest = a["real"], (a["made"] + a["more"]) / 2
    assert sheet.header == ["Checker", "first", "rest", "Gap"]
    assert ["a", f"{first:.3f}", f"{rest:.3f}", f"{first - rest:+.3f}"] in sheet.rows
    assert {row[0] for row in sheet.rows} == set("abcdef")


def test_flags_switch_over_scope_and_prevalence(analysis):
    flags = plan_figures(analysis)[0]["flags"]
    assert len({view.label for view in flags.views}) == 9
    opening = flags.views[flags.opening]
    best = analysis.tables["acting"].query("scope == 'all' and prevalence == 0.1")["precision"].max()
    assert opening.label == "All answers, 10% hallucinated"
    assert f"{best:.0%}" in opening.reading


def test_a_thin_bar_is_grey_and_never_called_the_best():
    records = study(["a", "shy"])
    shy = records["checker"] == "shy"
    records.loc[shy, "score"] = np.where(records.loc[shy, "id"] == 0, 0.95, 0.3)
    view = plan(records)[0]["flags"].views[0]
    assert "shy" not in view.reading
    last = view.draw.rows[-1]
    assert (last.name, last.figure) == ("shy", "100% of 2 flags")
    assert last.marks[0][1].label == "Too few flags to trust"


def test_the_frontier_keeps_ties_and_leaves_unknown_costs_out():
    records = study(["best", "mid", "dear", "free", "unknown"], answers=600)
    twin = records[records["checker"] == "mid"].assign(checker="twin")
    records = pd.concat([records, twin], ignore_index=True)
    prices = {"best": 0.002, "mid": 0.001, "twin": 0.001, "dear": 0.001, "free": 0}
    cost = plan(records.assign(cost_usd=records["checker"].map(prices)))[0]["cost"]
    frontier = {row[0]: row[1] for row in cost.tables[0].rows}
    assert frontier == {"free": "yes", "mid": "yes", "twin": "yes", "dear": "", "best": "yes"}
    assert cost.caption.endswith("unknown: unknown.")


@pytest.mark.parametrize("compare", [None, "a"])
def test_an_undecided_difference_is_not_called_a_tie(compare):
    records = study(["a", "b", "c"])
    close = records[records["checker"] == "a"].assign(checker="close")
    close["score"] = close["score"].mask(close["id"] == 0, 0.5)
    figure = plan(pd.concat([records, close], ignore_index=True), compare=compare)[0]["differences"]
    verdicts = {row[0]: row[1] for row in figure.tables[0].rows}
    assert (verdicts["close"], verdicts["c"]) == ("too close to call", "behind")
    assert "does not mean equally good" in only(figure).reading


def test_a_partial_reference_is_compared_on_the_data_set_it_has():
    records = study(["a", "b"]).query("checker == 'a' or dataset == 'real'")
    figures, _ = plan(records, compare="b")
    assert only(figures["differences"]).label == "Difference from b on real"
    assert [row.name for row in only(figures["ranking"]).draw.rows] == ["a"]


@given(st.text(st.characters(), max_size=200), st.integers(100, 300))
def test_any_name_fits_its_lines_and_xml(name, pixels):
    lines = wrap(name, pixels)
    assert len(lines) <= 4 and all(len(line.rstrip()) * CHARACTER_WIDTH <= pixels for line in lines)
    assert "".join(lines) == printable(name) or lines[-1].startswith("…")
    element = ElementTree.Element("text", name="".join(lines))
    assert ElementTree.fromstring(ElementTree.tostring(element)).get("name") == "".join(lines)


@pytest.mark.parametrize(("format", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_figures_are_saved(tmp_path, format, start):
    unlabelled = analyze(study(["a", "b"]).drop(columns="label"), all_tables=True)
    paths = save_figures(unlabelled, tmp_path / "new", format)
    assert [path.name for path in paths] == [f"latency.{format}", f"distributions.{format}"]
    assert all(path.read_bytes().startswith(start) for path in paths)


def test_names_cannot_steer_or_clash_file_names(tmp_path):
    groups = {"../up": ["real"], "/UP": ["made"]}
    records = study(["a"]).drop(columns="latency_ms")
    analysis = analyze(records, resamples=50, all_tables=True, groups=groups, prevalences=[0.1])
    paths = save_figures(analysis, tmp_path, "svg")
    assert sorted(paths) == sorted(tmp_path.iterdir())
    assert "../up, 10% hallucinated" in (tmp_path / "flags-2-up-10-hallucinated.svg").read_text("utf-8")


def test_an_unknown_format_is_refused(analysis, tmp_path):
    with pytest.raises(StatsError, match="'svg', 'png' or 'pdf'"):
        save_figures(analysis, tmp_path, "gif")
