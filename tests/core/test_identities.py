"""Users pay again for all that is cached under an identity, so none may change by accident."""

import pytest

from vcheck.catalogue import Catalogue
from vcheck.config import load_config
from vcheck.engine.keys import identity_hash, input_key
from vcheck.manifests.checker import Answer, BaseChecker

HASHES = {
    "length": "8552193d587020e6",
    "novel-words": "e4a111aeef7932a6",
    "jev": "7152d1557e3c520f",
    "jev-noul": "0dd294b19c30abb7",
    "jev-sentences": "96e8fd47ab1ac9dc",
    "qwen": "abcf997f048d60a3",
    "qwen-plain": "45f73027446721c9",
    "qwen-reversed": "dd92f099bab0b87d",
    "qwen-written": "039bf4ec80a0ed92",
    "haiku": "988508653956fd2e",
    "gpt-6-luna": "548c56d32e52da22",
    "gemini-2.5-flash": "f288184e0072e4b1",
    "aws": "5aee4343dfd26519",
    "google": "35af7901b1f38566",
    "cleanlab": "4a992dbf267fa3a2",
    "ollama/x": "e9c533e3df32f390",
    "qwen:few-shot": "83a08b566e1d8f82",
    "qwen:zero-shot": "8d424d752ea542a3",
}


@pytest.mark.parametrize("name", HASHES)
def test_a_checker_keeps_its_identity(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checker = Catalogue(*load_config(None)).build(name)
    checker.plan()
    assert identity_hash(checker) == HASHES[name]


def test_a_text_keeps_its_key():
    text = Answer(question="Dose?", contexts=("5 mg.", "Cold."), answer="5 µg.")
    assert input_key(BaseChecker(), text).hex() == "4d8b5c8372aab1ca7d8dc837bd210c60"
