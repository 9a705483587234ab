import json
import re
import shutil

import pytest

from support.runs import records_in, rows, write_config, write_manifest
from support.tiny_models import tiny_deberta
from vcheck import Answer, VcheckError, local_models
from vcheck.catalogue import Catalogue
from vcheck.config import load_config
from vcheck.onnx_models.nli import NliChecker


@pytest.fixture(autouse=True)
def tiny(tmp_path, monkeypatch):
    monkeypatch.setenv("VCHECK_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    write_manifest(tmp_path / "a.jsonl", rows(2))
    return tiny_deberta(tmp_path / "tiny")


def scores(result):
    assert result.returncode == 0, result.stderr
    return sorted((record["id"], record["score"], record["model"]) for record in records_in(result.stdout))


def test_pull_list_and_remove(tmp_path, vcheck):
    write_config(tmp_path, mine={"type": "nli", "model": "tiny"})
    folder = tmp_path / vcheck("models", "pull", "mine").stdout.strip()
    assert folder.parent == tmp_path / "models" and (folder / "model.onnx").exists()
    listing = vcheck("models").stdout
    assert re.search(r"\nmine +- +- +\d+ MB", listing) and re.search(r"\nnli +MIT +\d+ MB +-", listing)
    assert re.search(r"\nhhem \* +Apache-2.0", listing)
    assert vcheck("models", "remove", "mine").returncode == 0 and not folder.exists()
    assert (tmp_path / "tiny" / "model.safetensors").exists()
    assert "Did you mean 'mine'?" in vcheck("models", "remove", "mien").stderr


@pytest.mark.slow
def test_a_converted_folder_or_its_onnx_file_works_anywhere(tmp_path, vcheck, tiny):
    expected = scores(vcheck("score", "a.jsonl", "-c", "nli/tiny"))
    assert vcheck("models", "convert", "tiny", "-o", "carried").stdout == "carried\n"
    shutil.rmtree(tiny)
    shutil.rmtree(tmp_path / "models")
    assert scores(vcheck("score", "a.jsonl", "-c", "nli/carried", "--store", "new")) == expected
    as_file = scores(vcheck("score", "a.jsonl", "-c", "nli/carried/model.onnx"))
    assert [score for _, score, _ in as_file] == [score for _, score, _ in expected]


def test_the_catalogue_says_which_have_never_run_on_their_weights(vcheck):
    notes = {
        one["name"]: one["note"]
        for one in json.loads(vcheck("checkers", "nli", "hhem", "--format", "json").stdout)
    }
    assert re.fullmatch(r"downloads \d+ MB first", notes["nli"])
    assert notes["hhem"].endswith("never run on its real weights")


def test_a_model_that_misses_its_known_answers_fails_the_pull(tmp_path, tiny, monkeypatch):
    catalogue = Catalogue(*load_config(write_config(tmp_path, mine={"type": "nli", "model": str(tiny)})))
    answer = Answer(contexts=("Take 5 mg.",), answer="It is taken daily.")
    monkeypatch.setattr(NliChecker, "known_answers", {str(tiny): [(answer, 7.0)]})
    with pytest.raises(VcheckError, match="failed its self-check") as failure:
        local_models.pull(catalogue, "mine")
    NliChecker.known_answers[str(tiny)] = [(answer, float(re.search(r"scores (\S+)", str(failure.value))[1]))]
    assert local_models.pull(catalogue, "mine")[1] == 1
