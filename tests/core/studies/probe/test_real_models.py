import json

import numpy as np
import pytest

from support.fake_openai import table
from support.llama import llama_server
from support.probing import GUIDELINE, QUESTIONS, flat
from support.runs import records_in, write_config, write_manifest
from vcheck.onnx_models.embedding import Embedder
from vcheck.studies.probe.contexts import build_cases

pytestmark = pytest.mark.slow

ORIGINAL = {
    "pretrained_model_name_or_path": "sentence-transformers/all-MiniLM-L6-v2",
    "revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


@pytest.fixture(scope="module")
def embedder():
    return Embedder(device="cpu")


def test_embeddings_match_pytorch(embedder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(**ORIGINAL)
    model = transformers.AutoModel.from_pretrained(**ORIGINAL)

    def reference(text):
        with torch.no_grad():
            states = model(**tokenizer(text, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states.mean(dim=1))[0].numpy()

    for text in ("", "Café: 5 µg, 两次", QUESTIONS[6].text, GUIDELINE.text[:900]):
        assert embedder.embed(text) == pytest.approx(reference(text), abs=1e-5)
    first, second = "The dose is small. " * 40, "Birds fly at dusk. " * 40
    both = reference(first) + reference(second)
    assert embedder.embed(first + second) == pytest.approx(both / np.linalg.norm(both), abs=1e-5)


def test_the_example_works_with_the_default_settings(embedder):
    cases = build_cases(GUIDELINE, QUESTIONS, embedder, 512, seed=0)
    assert sum(not case.retrieval_missed for case in cases) >= 15
    for case in cases:
        for span in case.question.spans:
            assert span in flat(" ".join(case.contexts["right"]))
            assert span not in flat(" ".join(case.contexts["wrong"]))


@pytest.mark.timeout(600)
def test_end_to_end_with_llama_server(vcheck, tmp_path):
    chosen = [question for question in QUESTIONS if question.id in ("course", "relapse")]
    rows = [{"question": q.text, "options": q.options, "answer": q.answer, "spans": q.spans} for q in chosen]
    write_manifest(tmp_path / "q.jsonl", rows)
    with llama_server() as server:
        write_config(tmp_path, smol=table(server, concurrency=1))
        options = ["-g", "smol", "--chunk-tokens", 16, "--out", "a.jsonl", "--format", "json"]
        first = vcheck("probe", "example:guideline", "q.jsonl", *options)
    assert first.returncode == 0, first.stderr
    answers = records_in(tmp_path / "a.jsonl")
    assert len(answers) == 6
    assert any(answer["meta"]["outcome"] == "answered" and answer["meta"]["inference"] for answer in answers)
    measures = json.loads(first.stdout)["generators"]["smol"]["measures"]
    assert [cell["n"] for cell in measures[:3]] == [1, 1, 1]
    # With the server gone, the cache gives the very same report.
    assert vcheck("probe", "example:guideline", "q.jsonl", *options).stdout == first.stdout
