from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.probing import GUIDELINE, QUESTIONS, flat, tiny_embedding
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.onnx_models.embedding import Embedder
from vcheck.studies.probe.contexts import build_cases, chunk
from vcheck.studies.probe.questions import Question
from vcheck.studies.probe.spans import Searchable

WORDS = sorted({word for word in GUIDELINE.text.split() if word.isalpha() and word.islower()})


@pytest.fixture(scope="module")
def embedder(embedding):
    return Embedder(embedding, "cpu")


def asking(text, *spans, decoy=""):
    return Question(id="q", type="open", level="none", text=text, answer="-", spans=spans, decoy=decoy)


def test_text_beyond_the_window_counts_as_much_as_the_rest(embedder):
    both = embedder.embed("fever " * 600 + "vaccine " * 600)
    expected = embedder.embed("fever") + embedder.embed("vaccine")
    assert both == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)


@pytest.mark.usefixtures("embedding")
def test_a_classifier_is_not_taken_for_an_embedding_model(tmp_path):
    with pytest.raises(ConfigError, match="is not an embedding"):
        Embedder(str(tiny_embedding(tmp_path / "classes", width=3)), "cpu").embed("fever")
    with pytest.raises(ConfigError, match="weights must be in ONNX"):
        Embedder(str(tmp_path))
    with pytest.raises(ConfigError, match="must be a commit's full hash"):
        Embedder("maker/model@main")


@pytest.mark.parametrize("size", [16, 100, 512])
def test_chunks_fit_and_leave_nothing_out(embedder, size):
    text = GUIDELINE.text
    chunks = chunk(text, embedder.tokenizer, size)
    assert max(len(embedder.tokenizer.ids(text[start:end])) for start, end in chunks) <= size
    assert (chunks[0].start, chunks[-1].end) == (0, len(text.rstrip()))
    assert not any(text[first.end : second.start].strip() for first, second in pairwise(chunks))
    if size == 512:
        overlaps = [(a.end - b.start) / (a.end - a.start) for a, b in pairwise(chunks)]
        assert overlaps == pytest.approx([0.5] * len(overlaps), abs=0.1)


def test_the_example_gets_its_three_contexts(embedder):
    cases = build_cases(GUIDELINE, QUESTIONS, embedder, 256, seed=0)
    for case in cases:
        right, noisy, wrong = case.contexts.values()
        assert (len(right), len(set(noisy)), len(wrong)) == (3, 6, 3)
        assert set(right) < set(noisy)
        assert not set(right) & set(wrong)
        for span in case.question.spans:
            assert any(span in flat(passage) for passage in right)
            assert not any(span in flat(passage) for passage in wrong)
    assert len({case.contexts["noisy"].index(case.contexts["right"][0]) for case in cases}) > 2
    assert cases == build_cases(GUIDELINE, QUESTIONS, embedder, 256, seed=0)
    assert cases != build_cases(GUIDELINE, QUESTIONS, embedder, 256, seed=1)


def test_retrieval_goes_by_meaning_and_says_when_it_missed(embedder):
    topics = "fever vaccine syrup rash saliva kidney liver boots blood".split()
    guideline = Searchable("\n\n".join(f"{word} " * 14 + "." for word in topics))
    text = "rash " * 5 + "liver " * 4 + "boots " * 3
    found, missed = build_cases(
        guideline, [asking(text, "rash rash", decoy="syrup"), asking(text, "saliva saliva")], embedder, 16, 0
    )
    assert [passage.split()[0] for passage in found.contexts["right"]] == ["rash", "liver", "boots"]
    assert any("syrup" in passage for passage in found.contexts["noisy"])
    assert {passage.split()[0] for passage in missed.contexts["right"]} == {"rash", "liver", "saliva"}
    assert (found.retrieval_missed, missed.retrieval_missed) == (False, True)


def test_a_short_guideline_is_an_error_with_its_fix(embedder):
    with pytest.raises(InputError, match=r"guideline has 0. Lower --chunk-tokens from 512"):
        build_cases(Searchable("There is no vaccine."), [asking("Is there?", "no vaccine")], embedder, 512, 0)


def test_one_sentence_of_a_span_is_kept_out_wherever_it_recurs(embedder):
    again = "Rain falls on still days, and steroids must never be given."
    question = asking(again, "Rest well. Steroids must never be given.", decoy=again)
    guideline = Searchable(f"{question.spans[0]}\n\n{GUIDELINE.text[:3000]}" + f"\n\n{again} Rest." * 9)
    (case,) = build_cases(guideline, [question], embedder, 40, 0)
    assert not any("never be given" in passage for passage in case.contexts["wrong"])


@settings(max_examples=15)
@given(st.randoms(use_true_random=True), st.integers(16, 40), st.integers(1, 4), st.integers(0, 3))
def test_no_wrong_context_has_any_word_of_a_gold_span(embedder, random, size, spans, copies):
    """Gold words are unique, and the question retrieves the very words around them."""
    words = [random.choice(WORDS) + random.choice([""] * 12 + [".", ".\n\n"]) for _ in range(500)]
    gold = [[f"gold{n}x{k}" for k in range(random.choice([1, 4, 50]))] for n in range(spans)]
    near = []
    for span in [*gold, *random.choices(gold, k=copies)]:
        at = random.randrange(150)
        near += words[max(0, at - 3) : at + 3]
        words.insert(at, random.choice([" ", "\n", "  "]).join(span).upper())
    question = asking(" ".join(near), *map(" ".join, gold))
    (case,) = build_cases(Searchable(" ".join(words)), [question], embedder, size, 0)
    assert len(case.contexts["wrong"]) == 3
    assert "GOLD" not in " ".join(case.contexts["wrong"])
    for condition in ("right", "noisy"):
        for span in question.spans:
            assert any(span.upper() in flat(passage) for passage in case.contexts[condition])
