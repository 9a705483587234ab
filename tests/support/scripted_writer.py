"""An invented world of linked documents, and a scripted model that writes and judges claims about it."""

import json
import re

from support.scripted import inside

LINK = re.compile(r"(Town\d+) (sends|denies) (\w+) to (Town\d+)")
GOODS = ["salt", "wool", "tin", "rye", "oil", "flax", "tea"]


def links(count):
    """Each town trades with the next, and no two documents state one link."""
    return [f"Town{n} sends {GOODS[n % len(GOODS)]} to Town{(n + 1) % count}" for n in range(count)]


def documents(count):
    return [f"The ledger of year {1400 + n} survives. {link}." for n, link in enumerate(links(count))]


def stated(*texts):
    return {found[0] for text in texts for found in LINK.finditer(text)}


def true_class(claim, passages):
    known, claimed = stated(*passages), stated(claim)
    if any(link.replace("denies", "sends") in known for link in claimed - known):
        return "contradicted"
    return "faithful" if claimed <= known else "unsupported"


def step_of(system):
    openings = {"You start": "fact", "You extend": "answer", "You join": "claim", "The passages": "edit"}
    return next((step for opening, step in openings.items() if system.startswith(opening)), "judge")


def honest(system, prompt):
    step, passages, facts = step_of(system), inside("passage", prompt), inside("fact", prompt)
    if step == "judge":
        labels = {
            "faithful": "Attributable",
            "unsupported": "Not Attributable",
            "contradicted": "Contradictory",
        }
        return f"I compared them. [{labels[true_class(inside('answer', prompt)[0], passages)]}]"
    if step == "claim":
        return json.dumps({"claim": ", and ".join(facts) + "."})
    if step == "edit":
        original = facts[0].partition(" to ")[0]
        return json.dumps({"original": original, "replacement": original.replace("sends", "denies")})
    link = LINK.search(passages[0])
    return json.dumps({"quote": link[0].lower(), "fact": link[0], "question": f"What of {link[4]}?"})
