import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from vcheck.cli.stats_view import show
from vcheck.stats import analyze

RECORDS = [
    {"id": n, "checker": checker, "score": (n % 2 * skill + n % 7) / 20, "label": n % 2}
    for checker, skill in (("good", 5), ("poor", 0))
    for n in range(70)
]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_ragas_and_trulens_give_the_published_aurocs(vcheck, data_dir):
    rows = pd.read_parquet(data_dir / "ragbench" / "covidqa" / "test-00000-of-00001.parquet")
    records = []
    for row in rows.to_dict("records"):
        group = f"ragbench-covidqa-{row['id']}"
        answer = {
            "id": f"{group}-{row['generation_model_name']}",
            "group": group,
            "label": int(not row["adherence_score"]),
            "split": "dev" if int(hashlib.sha256(group.encode()).hexdigest(), 16) % 1000 < 300 else "test",
        }
        for checker, column in (("ragas", "ragas_faithfulness"), ("trulens", "trulens_groundedness")):
            records.append(answer | {"checker": checker, "score": 1 - row[column]})
    done = vcheck("stats", "-", "--format", "json", stdin=jsonl(records))
    assert done.returncode == 0, done.stderr
    ragas, trulens = (json.loads(done.stdout)["checkers"][name] for name in ("ragas", "trulens"))
    assert (round(ragas["macro"]["auroc"], 6), round(trulens["macro"]["auroc"], 6)) == (0.566253, 0.664993)
    assert ragas["macro"]["ci"] == pytest.approx([0.475, 0.664], abs=0.005)
    assert trulens["macro"]["ci"] == pytest.approx([0.561, 0.764], abs=0.005)
    assert (ragas["coverage"], trulens["macro"]["n"]) == (242 / 246, 183)


def test_a_pipe_is_noticed_and_the_flags_reach_the_analysis(vcheck):
    flags = [
        "--compare",
        "poor",
        "--resamples",
        "300",
        "--seed",
        "4",
        "--no-score",
        "drop",
        "--format",
        "json",
    ]
    done = vcheck("stats", *flags, stdin=jsonl(RECORDS))
    expected = analyze(pd.DataFrame(RECORDS), compare="poor", resamples=300, seed=4, no_score="drop")
    assert json.loads(done.stdout) == expected.to_dict()
    assert "standard input" in done.stderr


def test_without_a_pipe_it_reads_the_default_store(vcheck, tmp_path):
    (tmp_path / "kept" / "m").mkdir(parents=True)
    (tmp_path / "kept" / "m" / "all.jsonl").write_text(jsonl(RECORDS).replace("good", "gööd"), "utf-8")
    (tmp_path / "kept" / "latest.json").write_text('{"v": 1, "files": ["m/all.jsonl"]}')
    done = vcheck("stats", "--compare", "poor", env={"VCHECK_STORE": "kept", "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0, done.stderr
    assert "latest run in kept" in done.stderr
    assert r"g\xf6\xf6d is ahead of poor" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("vcheck:")


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [([], "", "no score records in standard input"), (["--compare", "god"], jsonl(RECORDS), "mean 'good'")],
    ids=["empty pipe", "unknown checker"],
)
def test_bad_input_exits_2_with_a_reason(vcheck, flags, stdin, message):
    done = vcheck("stats", *flags, stdin=stdin)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("all_tables", [False, True])
def test_tables_fit_80_columns_with_every_digit_and_names_as_text(capsys, monkeypatch, labelled, all_tables):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    names = ["[/red]:smile:", "minicheck-deberta-v3-large-with-a-long-tail", "bell\x1b[2J"]
    sets = [f"[bold]a-data-set-with-a-long-name-{n}" for n in range(5)]
    records = pd.MultiIndex.from_product(
        [names, sets, range(250)], names=["checker", "dataset", "id"]
    ).to_frame()
    records["score"] = np.random.default_rng(0).random(len(records))
    records["label"] = records["id"] % 2 if labelled else None
    analysis = analyze(records.iloc[1:], compare=names[0], resamples=200, all_tables=all_tables)
    show(analysis)
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines()[:-1])) <= 80
    assert "[/red]:smile:" in text and r"bell\x1b[2J" in text
    assert "…" not in text and "\x1b" not in text
    if labelled and not all_tables:
        assert all(f"{auroc:.3f}" in text for auroc in analysis.aurocs["auroc"])
        assert "Macro average of 5 data sets" in text and "Detectable" not in text
    elif labelled:
        for row in analysis.aurocs.itertuples():
            assert f"{row.auroc:.3f}  {row.ci_low:.3f}-{row.ci_high:.3f}" in text
        for row in analysis.comparisons.itertuples():
            assert f"{row.delta:+.3f}  {row.ci_low:+.3f}, {row.ci_high:+.3f}" in text
    else:
        assert "Median" in text and "Spearman" in text and "Coverage" in text


@pytest.mark.parametrize("output_format", ["table", "json", "csv", "markdown", "latex"])
@pytest.mark.slow
def test_all_adds_tables_and_every_format_ends_with_the_signature(vcheck, output_format):
    flags = ["--format", output_format, "--resamples", 200, "--prevalence", "2%", "--seed", 3]
    brief, full = (vcheck("stats", *flags, *more, stdin=jsonl(RECORDS)).stdout for more in ([], ["--all"]))
    assert "calibration" in full.lower() and "calibration" not in brief.lower()
    signature = analyze(pd.DataFrame(RECORDS), resamples=200, seed=3, prevalences=[0.02]).signature
    assert all(text.rstrip('`"}\r\n').endswith(signature) for text in (brief, full))


def test_slices_groups_and_a_margin_show_without_all(vcheck):
    records = [
        record | {"dataset": "xy"[record["id"] // 35], "meta": {"ward": record["id"] % 3}}
        for record in RECORDS
    ]
    flags = ["--by", "ward", "--group", "real=x", "--group", "made=y", "--compare", "good", "--margin", 0.05]
    done = vcheck("stats", *flags, "--resamples", 500, stdin=jsonl(records))
    assert all(text in done.stdout for text in ("Slices", "real - made", "Equivalence")), done.stderr


@pytest.mark.slow
def test_the_report_is_written_beside_unchanged_output(vcheck, tmp_path):
    flags = ["--format", "json", "--resamples", 200]
    done = vcheck("stats", *flags, "--html", "out/report.html", "--figures", "out", stdin=jsonl(RECORDS))
    assert done.stdout == vcheck("stats", *flags, stdin=jsonl(RECORDS)).stdout
    assert "Calibration" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert list((tmp_path / "out").glob("*.svg"))
