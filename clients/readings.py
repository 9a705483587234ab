"""The two ways to read a chat model: by token probabilities, or by the confidence it writes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from vcheck.clients.failures import Failure, dig, probability
from vcheck.clients.prompts import Meaning
from vcheck.clients.tasks import first_object, object_schema
from vcheck.manifests.checker import Verdict

MIN_LABEL_MASS = 0.05
"""With less on all the labels together, the model was about to say something else, such as `<think>`."""

_AROUND_A_WORD = " \t\r\nĠ▁\"'`“”‘’.,:;!*_()[]>"


def read_logprobs(alternatives: Any, yes_means: Meaning = "faithful") -> Verdict:
    """The hallucinated word's share of P(yes) + P(no), in the first token's `top_logprobs`."""
    if not isinstance(alternatives, list) or not alternatives:
        raise Failure("unusable", 'the reply has no token probabilities; `read = "written"` needs none')
    mass = label_masses(alternatives, ("yes", "no"), lambda label, word: word.lower() == label)
    total = mass["yes"] + mass["no"]
    against = mass["no" if yes_means == "faithful" else "yes"]
    return Verdict(score=against / total, details={"label_mass": round(total, 6)})


def label_masses(
    alternatives: Any, labels: Sequence[str], spells: Callable[[str, str], bool]
) -> dict[str, float]:
    """The probability of each label: the sum over the tokens whose bare word `spells(label, word)` it."""
    mass = dict.fromkeys(labels, 0.0)
    for alternative in alternatives if isinstance(alternatives, list) else ():
        word = str(dig(alternative, "token")).strip(_AROUND_A_WORD)
        for label in labels:
            if spells(label, word):
                logprob = dig(alternative, "logprob")
                if type(logprob) not in (int, float) or not logprob <= 1e-3:
                    raise Failure("unusable", "the reply holds an impossible token probability")
                mass[label] += math.exp(logprob)
                break
    if sum(mass.values()) < MIN_LABEL_MASS:
        raise Failure("unusable", f"the model did not answer {' or '.join(labels)}")
    return mass


def verdict_schema(verdicts: Sequence[str]) -> dict[str, Any]:
    return object_schema(verdict={"type": "string", "enum": list(verdicts)}, confidence={"type": "number"})


def read_written(text: str, yes_means: Meaning = "faithful") -> Verdict:
    """The first JSON object's `confidence` that its `verdict` is right, as P(hallucinated)."""
    try:
        found = first_object(text.rpartition("</think>")[2])
    except ValueError:
        raise Failure("unusable", "the reply holds no JSON object") from None
    verdict = str(found.get("verdict")).strip().lower()
    if verdict in ("yes", "no"):
        verdict = "faithful" if (verdict == "yes") == (yes_means == "faithful") else "hallucinated"
    if verdict not in ("faithful", "hallucinated"):
        raise Failure("unusable", "the reply's verdict is not one of the two that were offered")
    confidence = probability(found.get("confidence"), "confidence")
    return Verdict(score=confidence if verdict == "hallucinated" else round(1 - confidence, 12))
