"""The review page, and all that its script is ever told."""

from typing import Any

from vcheck.stats.report.shell import templates
from vcheck.studies.review import words
from vcheck.studies.review.items import Item
from vcheck.studies.review.log import Decision, Round
from vcheck.studies.review.queue import Queue, answers_of


def render_page(queue: Queue, reviewer: str, scope: str) -> str:
    """`scope` names this reviewer's work on these files, for what the browser keeps."""
    template = templates("vcheck.pages").get_template("review.html")
    return template.render(reviewer=reviewer, scope=scope, auditing=queue.auditing, words=words)


def page_state(queue: Queue, reviewer: str, round: Round, withdrawn: Decision | None) -> dict[str, Any]:
    """No score, no id, and no decision but this reviewer's own. A row just withdrawn is shown again."""
    assigned = queue.assigned(reviewer, round)
    waiting, answered = [], {}
    for item in assigned:
        if queue.decision(reviewer, item, round):
            answered[reviewer, item.key, round] = item
        else:
            waiting.append(item)
    latest = next((answered[key] for key in reversed(queue.log.standing) if key in answered), None)
    again = [item for item in waiting if item.key == withdrawn.row] if withdrawn else []
    current = next(iter(again or waiting), None)
    first = queue.decision(reviewer, current, 1) if current and round == 2 else None
    return {
        "round": round,
        "done": len(answered),
        "total": len(assigned),
        "item": current and _shown(current),
        "first": first and answers_of(first),
        "note": withdrawn.note if withdrawn and again else "",
        "undo": latest.handle if latest and (round == 2 or not queue.is_closed(reviewer, latest)) else None,
        "partner": queue.has_partner(reviewer),
    }


def _shown(item: Item) -> dict[str, Any]:
    text, case = item.row.text, item.case
    shown = {"handle": item.handle, "question": text.question, "passages": text.contexts}
    if not case:
        return shown | {"answer": [text.answer]}
    return shown | {
        "answer": words.marked_answer(case),
        "objection": words.objection(case),
        "rationales": words.rationales(case),
        "checkSaysSupported": case.row.label == 1,
    }
