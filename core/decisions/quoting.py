"""The sentence of the sources to read beside a claim. It is found by shared words, whatever the checker."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from vcheck.baselines import STOPWORDS
from vcheck.decisions.flags import Evidence
from vcheck.manifests.sentences import split_sentences
from vcheck.onnx_models.evidence import QUESTION_WEIGHT, terms

_COMMON = terms(" ".join(STOPWORDS))


class Quotes:
    def __init__(self, contexts: Sequence[str]) -> None:
        self._sentences = [
            (Evidence(source=source, start=start, end=end, text=text), terms(text) - _COMMON)
            for source, context in enumerate(contexts)
            for text, start, end in split_sentences(context)
        ]
        counts = Counter(term for _, own in self._sentences for term in own)
        self._rarity = {term: math.log1p(len(self._sentences) / count) for term, count in counts.items()}

    def best(self, claim: str, topic: str, sources: Collection[int]) -> Evidence | None:
        """Words of the `topic` count for less. Without one of the claim's own, no sentence will do."""
        claimed = terms(claim)
        weights = dict.fromkeys(terms(topic), QUESTION_WEIGHT) | dict.fromkeys(claimed, 1.0)

        def worth(own: set[str]) -> float:
            # Summed exactly, or the order of a set would break ties.
            return math.fsum(self._rarity[term] * weights[term] for term in own & weights.keys())

        found = [(quote, own) for quote, own in self._sentences if quote.source in sources and own & claimed]
        return max(found, key=lambda each: worth(each[1]))[0] if found else None
