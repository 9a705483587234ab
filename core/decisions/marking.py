"""The rule: what a checker is asked about one answer, and what its verdicts make of each claim."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vcheck.decisions.citing import Statement, own_sentences, statements_of
from vcheck.decisions.flags import Claim, ClaimStatus
from vcheck.decisions.quoting import Quotes
from vcheck.manifests.checker import Answer, Verdict

Marking = Generator[list[Answer], list[Verdict], list[Claim]]
"""It yields what it wants checked, is sent the verdicts, and in the end returns the claims."""


class Cutoffs(NamedTuple):
    threshold: float
    """A claim that scores this or more is flagged."""
    veto: float
    """One cited source that contradicts with this probability outweighs the others' support."""


class Finding(NamedTuple):
    status: ClaimStatus
    score: float | None = None
    reason: str | None = None
    source: int | None = None
    """The one that decided it, if one did."""


def has_text(contexts: Sequence[str]) -> bool:
    return any(context.strip() for context in contexts)


def mark(text: Answer, cutoffs: Cutoffs) -> Marking:
    """The same questions are asked whatever is cached, so a cache changes the cost and never the result."""
    statements, sentences = statements_of(text)
    everything = tuple(range(len(text.contexts)))
    sources = {each: each.cited if each.cited or each.bad_citations else everything for each in statements}
    checkable = [each for each in statements if has_text([text.contexts[at] for at in sources[each]])]

    # The answer whole, as `vcheck score` asks it, speaks for the claims that rest on every source.
    told: dict[Statement, Verdict] = {}
    unnamed: list[Statement] = []
    if broad := [each for each in checkable if sources[each] == everything]:
        [whole] = yield [text if own_sentences(text) else replace(text, sentences=None)]
        told, unnamed = _told_by(whole, broad, len(statements), sentences, cutoffs.threshold)

    asked = [each for each in checkable if each not in told or each in unnamed]
    verdicts = yield [_alone(text, each, sources[each]) for each in asked]
    for each, verdict in zip(asked, verdicts, strict=True):
        told[each] = replace(told[each], classes=verdict.classes) if each in told else verdict

    # Sources that were cited together may disagree, or be too long to read together.
    pairs = [
        (each, source)
        for each in checkable
        if len(each.cited) > 1 and (told[each].classes or told[each].status == "too_long")
        for source in each.cited
    ]
    verdicts = yield [_alone(text, each, [source]) for each, source in pairs]
    singly: dict[Statement, dict[int, Verdict]] = {each: {} for each in checkable}
    for (each, source), verdict in zip(pairs, verdicts, strict=True):
        singly[each][source] = verdict

    quotes = Quotes(text.contexts if checkable else ())
    claims = []
    for each in statements:
        finding = _decide(told[each], singly[each], cutoffs) if each in told else _sourceless(text, each)
        among = sources[each] if finding.source is None else [finding.source]
        claims.append(
            Claim(
                **each.sentence._asdict(),
                status=finding.status,
                score=finding.score,
                cited=each.cited,
                bad_citations=each.bad_citations,
                evidence=quotes.best(each.bare, f"{text.question} {each.antecedent}", among),
                reason=finding.reason,
            )
        )
    return claims


def _told_by(
    whole: Verdict, broad: Sequence[Statement], claims: int, sentences: int, threshold: float
) -> tuple[dict[Statement, Verdict], list[Statement]]:
    """What an answer's verdict settles, and which doubted claims of those it cannot name the fault of."""
    if whole.score is None:
        # One claim may pass a limit or a filter that the answer did not. A failure is left for a rerun.
        return ({} if whole.status in ("too_long", "refused") else dict.fromkeys(broad, whole)), []
    if (scores := whole.sentence_scores) and len(scores) == sentences:
        told = {each: replace(whole, score=scores[each.place]) for each in broad}
        several = whole.classes and sum(score >= threshold for score in scores) > 1
        return told, [each for each in broad if several and scores[each.place] >= threshold]
    # Even a checker that averages over the claims cannot hide a doubted one in so low a score.
    if claims == 1 or whole.score * claims < threshold:
        return dict.fromkeys(broad, whole), []
    return {}, []


def _alone(text: Answer, statement: Statement, sources: Sequence[int]) -> Answer:
    """Its antecedent goes with the question, where it explains a pronoun and is not itself judged."""
    said = f"\n\nThe answer has already said: {statement.antecedent}" if statement.antecedent else ""
    contexts = tuple(text.contexts[source] for source in sources)
    return Answer(answer=statement.bare, contexts=contexts, question=(text.question + said).strip())


def _decide(together: Verdict, singly: dict[int, Verdict], cutoffs: Cutoffs) -> Finding:
    """A verdict without a score counts neither way."""
    heard: dict[int | None, Verdict] = {None: together}
    heard.update(singly.items())
    scores = {source: verdict.score for source, verdict in heard.items() if verdict.score is not None}
    doubted = [source for source, score in scores.items() if score >= cutoffs.threshold]
    vetoes = [source for source in doubted if _mass(heard[source], "contradicted") >= cutoffs.veto]
    if vetoes:
        source = max(vetoes, key=lambda at: (at is not None, _mass(heard[at], "contradicted")))
        return Finding("contradicted", scores[source], source=source)
    if supporters := [source for source in scores if source not in doubted]:
        return Finding("supported", scores[supporters[0]], source=supporters[0])
    if together.score is None:
        return Finding("unverified", reason=together.error or together.status.replace("_", " "))
    if not together.classes:
        return Finding("unsupported", together.score)
    denied = _mass(together, "contradicted") > _mass(together, "unsupported")
    return Finding("contradicted" if denied else "unaddressed", together.score)


def _mass(verdict: Verdict, name: str) -> float:
    return (verdict.classes or {}).get(name, 0.0)


def _sourceless(text: Answer, statement: Statement) -> Finding:
    if not has_text(text.contexts):
        return Finding("unaddressed", reason="the answer had no context")
    lack = "is empty" if statement.cited else "does not exist"
    return Finding("unaddressed", reason=f"the source it cites {lack}")
