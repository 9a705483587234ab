"""Checkers whose verdicts a test can foresee. A claim's fact is its last word."""

import re

from vcheck import Verdict
from vcheck.manifests.sentences import sentences_of

SOURCES = ["The sky is blue.", "Grass is green. Snow is not warm.", "Coal is black. The sky is not blue."]


def classes_of(sentence, contexts):
    """Facts joined by + must all be there."""
    facts, source = re.findall(r"[a-z+]+", sentence)[-1].split("+"), " ".join(contexts)
    if all(f"is {fact}" in source for fact in facts):
        return {"faithful": 0.98, "unsupported": 0.01, "contradicted": 0.01}
    if any(f"not {fact}" in source for fact in facts):
        return {"faithful": 0.04, "unsupported": 0.01, "contradicted": 0.95}
    return {"faithful": 0.1, "unsupported": 0.85, "contradicted": 0.05}


class Literal:
    def __init__(self, three_way=True, by_sentence=False, fails=lambda answer: None):
        self.name, self.identity = "literal", {"three_way": three_way, "by_sentence": by_sentence}
        self.fails, self.asked = fails, []

    async def check(self, answers):
        self.asked += answers
        return [self.verdict(answer) for answer in answers]

    def verdict(self, answer):
        if status := self.fails(answer):
            return Verdict(status=status, error="the service is down" if status == "error" else None)
        found = [classes_of(sentence, answer.contexts) for sentence in sentences_of(answer)]
        worst = min(found, key=lambda classes: classes["faithful"])
        return Verdict(
            score=1 - worst["faithful"],
            classes=worst if self.identity["three_way"] else None,
            sentence_scores=[1 - each["faithful"] for each in found]
            if self.identity["by_sentence"]
            else None,
        )


def row(answer, contexts=SOURCES, **fields):
    return {"answer": answer, "contexts": contexts, **fields}
