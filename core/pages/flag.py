"""The flagged answers as one HTML page, each doubtful claim beside its evidence."""

import re
from collections.abc import Iterator

from vcheck.decisions.flags import Claim, Evidence, Flags, MarkedAnswer
from vcheck.stats.report.shell import templates

AROUND = 160
"""Characters of the source on either side of the evidence."""


def render_flags(flags: Flags, top: int) -> str:
    shown = [answer for answer in flags.answers[:top] if answer.needs_a_look]
    page = templates("vcheck.pages").get_template("flag.html")
    return page.render(flags=flags, shown=shown, passages=_passages, around=_around, lines_of=_lines)


def _passages(answer: MarkedAnswer) -> Iterator[tuple[str, Claim | None]]:
    """The whole answer, in stretches that each end with a claim to look at. The last may have none."""
    end = 0
    for claim in answer.claims:
        if claim.needs_a_look:
            yield answer.answer[end : claim.start], claim
            end = claim.end
    if answer.answer[end:].strip():
        yield answer.answer[end:], None


def _around(answer: MarkedAnswer, evidence: Evidence) -> tuple[str, str]:
    source = answer.contexts[evidence.source]
    before, after = source[: evidence.start], source[evidence.end :]
    return (
        before if len(before) <= AROUND else "… " + before[-AROUND:].split(" ", 1)[-1],
        after if len(after) <= AROUND else after[:AROUND].rsplit(" ", 1)[0] + " …",
    )


def _lines(text: str) -> list[str]:
    """The shell would spell out a line break or a tab."""
    return re.split(r"[\r\n]+", text.replace("\t", " "))
