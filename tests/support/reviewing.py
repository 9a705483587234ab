"""Files to review, and the real command serving them."""

import json
import subprocess
import sys
from contextlib import contextmanager

from vcheck.studies.review.items import read_material
from vcheck.studies.review.queue import Queue

RIGHT = {"correct": True, "debatable": False}
WRONG = {"correct": False, "debatable": False}
VAGUE = {"correct": True, "debatable": True, "cause": "linguistic"}


def answer(number, **fields):
    texts = {
        "question": f"Question {number}?",
        "contexts": [f"Passage {number}."],
        "answer": f"Answer {number}.",
    }
    return {"id": f"id-{number}", "dataset": "clinic", **texts, **fields}


def candidate(number, **fields):
    dissent = {"checker": "judge", "score": 0.987, "rationale": f"Reason {number}."}
    case = {"v": 1, "label": number % 2, "doubt": 0.987, "checkers": ["judge"], "dissents": [dissent]}
    return answer(number, **case | fields)


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def queue_of(path, rows=None, limit=None, **options):
    files = [str(path) if rows is None else write(path, rows)]
    return Queue(read_material(files, **options), limit=limit)


@contextmanager
def reviewing(file, *reviewers):
    """The running command, with each reviewer's link in `links`."""
    flags = [f"--reviewer={name}" for name in reviewers]
    command = [sys.executable, "-m", "vcheck", "audit", "review", file, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.links = dict(process.stdout.readline().split() for _ in reviewers)
            yield process
        finally:
            process.kill()
