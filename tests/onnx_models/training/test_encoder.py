import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import vcheck
from support.runs import records_in, write_config, write_manifest
from support.tiny_families import tiny_roberta
from support.tiny_models import tiny_deberta
from support.training import dose_rows, kill_midway, trained
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.rows import build_row
from vcheck.onnx_models.nli import NliChecker, NliSettings

pytestmark = pytest.mark.slow

THREE_WAY = ("contradiction", "entailment", "neutral")
SENTENCES = ["The dose is 5 mg.", "Hope this helps!", "Aspirin is daily.", "Patients take 9 mg."]
ANSWER = {"contexts": ["The dose of aspirin is 5 mg."], "answer": " ".join(SENTENCES), "sentences": SENTENCES}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)


def prepared(folder, **settings):
    checker = NliChecker("base", NliSettings(model=str(folder), **settings), "cpu")
    checker.prepare()
    return checker


def scored(rows, checker):
    return records_in(vcheck.score(rows, checker).files[0])


@pytest.mark.parametrize(
    ("label", "sentence_labels", "expected"),
    [
        (0, None, [([0, 2, 3], 0)]),
        (1, None, [([0, 2, 3], 1)]),
        (1, [0, 0, 1, 1], [([2], 1), ([3], 1), ([0], 0)]),
        (1, [0, 0, None, None], [([0], 0), ([2, 3], 1)]),
        (1, [None, 0, None, 1], [([3], 1)]),
        (1, [0, 0, 0, 0], []),
    ],
)
def test_labels_say_no_more_of_a_claim_than_is_known(tiny, label, sentence_labels, expected):
    from vcheck.onnx_models.training.encoder import bags_of

    checker = prepared(tiny)
    row = build_row(ANSWER | {"label": label, "sentence_labels": sentence_labels}, dataset="")
    pairs, _ = checker.pairs(row.text, SENTENCES)
    wanted = [([pairs[SENTENCES[place]][0] for place in places], own) for places, own in expected]
    assert bags_of(checker, row) == wanted


@pytest.mark.parametrize(
    ("make", "labels"), [(tiny_deberta, THREE_WAY), (tiny_roberta, ("no", "entailment"))]
)
def test_training_sees_the_doubt_of_the_checker_before_and_after_export(tmp_path, make, labels):
    import torch

    from vcheck.onnx_models.training.encoder import Encoder, bags_of

    checker = prepared(make(tmp_path / "base", labels=labels), offset=1.5)
    write_config(tmp_path, base={"type": "nli", "model": "base", "offset": 1.5})
    encoder = Encoder(checker, None, "cpu")
    (bag,) = bags_of(checker, build_row(ANSWER | {"label": 1}, dataset=""))

    def agreed_doubts(name):
        in_onnx = logit(np.delete(scored([ANSWER], name)[0]["sentence_scores"], 1))
        np.testing.assert_allclose(in_onnx, [encoder.doubt(pair).item() for pair in bag.pairs], atol=1e-3)
        return in_onnx

    before = agreed_doubts("base")
    loss = encoder.loss([bag])
    assert loss.item() == pytest.approx(-np.log(expit(before.max())), abs=1e-4)
    loss.backward()
    torch.optim.SGD(encoder.model.parameters(), lr=0.02).step()
    encoder.save(tmp_path / "tuned")
    assert agreed_doubts("nli/tuned").max() > before.max() + 0.01


def test_it_learns_resumes_after_a_kill_and_reports_what_score_gives(tmp_path, tiny):
    manifest = write_manifest(tmp_path / "rows.jsonl", dose_rows(120))
    command = ["nli", manifest, "--base", f"nli/{tiny}", "--learning-rate", 0.003, "--layers", 2]
    report = trained(*command, "--out", "whole")
    found = report["held_out"]["datasets"]["doses"]
    held_out = records_in(tmp_path / "whole" / "held-out.jsonl")
    assert found["n"] == len(held_out) == 120 - report["rows"]["trained"]
    for title, checker in (("before", f"nli/{tiny}"), ("after", "nli/whole")):
        records = scored(held_out, checker)
        expected = roc_auc_score([each["label"] for each in records], [each["score"] for each in records])
        assert found[title] == pytest.approx(expected)
    assert found["after"] > 0.95
    assert 0 < found["ci"][0] < found["delta"] == pytest.approx(found["after"] - found["before"])

    assert kill_midway(tmp_path, tmp_path / "killed", *command) < report["rows"]["trained"] / 8
    with pytest.raises(ConfigError, match="differs in: data"):
        trained(*command, "--out", "killed", "--hold-out", 0.5)
    assert trained(*command, "--out", "killed") == report
    base, whole, resumed = (
        load_file(tmp_path / name / "model.safetensors") for name in ("tiny", "whole", "killed")
    )
    for name, weight in whole.items():
        np.testing.assert_array_equal(resumed[name], weight)
        if "embeddings" in name or "layer.0" in name:
            np.testing.assert_array_equal(base[name], weight)

    (tmp_path / "whole").rename(tmp_path / "old")
    trained(*command, "--out", "whole", "--seed", 1)
    assert scored(held_out, "nli/whole")[0]["checker_hash"] != records[0]["checker_hash"]
