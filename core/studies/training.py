"""The two training recipes, from rows to a model folder and a report on the held-out rows."""

import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import msgspec

from vcheck import __version__
from vcheck.clients.chat import ChatChecker
from vcheck.conversion import manifest_line
from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import ConfigError, InputError
from vcheck.manifests.rows import Row
from vcheck.onnx_models.nli import NliChecker
from vcheck.onnx_models.training import Schedule
from vcheck.onnx_models.training.folder import Folder
from vcheck.studies.training_rows import STYLES, Split, chat_of, classes_of, lesson_of, own_reasoning
from vcheck.workbench import Workbench

if TYPE_CHECKING:
    from vcheck.onnx_models.training.causal import Student, Target
    from vcheck.onnx_models.training.loop import Progress

HELD_OUT = "held-out.jsonl"
MOST_TEACHER_FAILURES = 0.1
"""A few replies may be of no use however often they are asked for. Those do not keep training waiting."""

Report = dict[str, Any]
log = logging.getLogger("vcheck")


@dataclass(kw_only=True)
class Run:
    """A recipe returns its report, or None if verdicts are missing and a rerun should ask for them."""

    split: Split
    out: Path
    schedule: Schedule
    bench: Workbench
    call: Callable[[Callable[[Workbench], Awaitable[Any]]], Any]
    """Does work on `bench`. A recipe uses it once."""
    progress: "Progress"

    def nli(self, *, base: str, layers: int | None) -> Report | None:
        checker = self.bench.catalogue.build(base)
        if not isinstance(checker, NliChecker):
            raise ConfigError(f"'{base}' is no nli checker. Give --base nli, nli-small or nli/MODEL.")
        with self._folder(recipe="nli", base=base, layers=layers) as folder:
            if folder.record["finished"]:
                return folder.record
            self._fit_encoder(checker, layers, folder)
            names = {"before": base, "after": f"nli/{self.out.resolve()}", "length": "length"}
            records = self.call(lambda bench: _score(bench, names, self.split.held_out))
            return None if self.bench.unfinished else self._finish(folder, _compared(records))

    def causal(
        self, *, base: str, targets: str, full: bool, max_tokens: int, teacher: str | None
    ) -> Report | None:
        split, wanted = self.split, list(STYLES) if targets == "both" else [targets]
        if teacher and targets == "direct":
            raise ConfigError("--targets direct needs no reasoning. Leave out --teacher.")
        if teacher and not isinstance(self.bench.catalogue.build(teacher), ChatChecker):
            raise ConfigError(f"'{teacher}' cannot write reasoning. Give --teacher a chat model.")
        rows = [*split.train, *split.held_out]
        for row in rows:
            classes_of(row)  # a bad one is heard of before anything is paid for
        lacking = [row for row in split.train if not own_reasoning(row)]
        if lacking and not teacher and "reasoning" in wanted:
            raise InputError(
                f"{len(lacking):,} of the rows to train on have no meta.reasoning, such as {lacking[0].id}. "
                "Name a chat model to write it with --teacher, or train on labels alone: --targets direct."
            )
        options = {"targets": targets, "full": full, "max_tokens": max_tokens, "teacher": teacher}
        with self._folder(recipe="causal", base=base, **options) as folder:
            if folder.record["finished"]:
                return folder.record
            from vcheck.onnx_models.training.causal import Student
            from vcheck.onnx_models.training.loop import fit

            log.info("Loading %s.", base)
            student = Student(base, full=full, seed=self.schedule.seed, device=self.bench.device)
            if (traces := self._traces(rows, teacher, folder)) is None:
                return None
            train, held_out = self._targets(student, traces, wanted, min(max_tokens, student.window))
            self._announce(student.device)
            before = self._measure(student, held_out, "measuring the base")
            examples = [list(example.values()) for example in train]
            fit(student.model, student.loss, examples, self.schedule, folder, self.progress)
            student.merge()
            with folder.publishing() as staging:
                student.save(staging)
            after = self._measure(student, held_out, "measuring the result")
            commonest = max(Counter(each["direct"].reply for each in held_out).values()) / len(held_out)
            return self._finish(folder, {"before": before, "after": after, "commonest_class": commonest})

    @contextmanager
    def _folder(self, **options: Any) -> Iterator[Folder]:
        plan = {**options, **msgspec.structs.asdict(self.schedule), "data": self.split.digest()}
        with Folder(self.out, plan).claimed() as folder:
            if folder.record["finished"]:
                log.info("%s has been trained in this way already.", self.out)
            yield folder

    def _fit_encoder(self, checker: NliChecker, layers: int | None, folder: Folder) -> None:
        from vcheck.onnx_models.training.encoder import Encoder, bags_of
        from vcheck.onnx_models.training.loop import fit

        checker.prepare()
        encoder = Encoder(checker, layers, self.bench.device)
        usable = [(row, bags) for row in self.split.train if (bags := bags_of(checker, row))]
        del checker.model  # only its tokenizer was needed
        self.split.dropped += Counter(
            {"with no claim, or labels that disagree": len(self.split.train) - len(usable)}
        )
        self.split.train = [row for row, _ in usable]
        self._announce(encoder.device)
        fit(encoder.model, encoder.loss, [bags for _, bags in usable], self.schedule, folder, self.progress)
        with folder.publishing() as staging:
            encoder.save(staging)

    def _traces(self, rows: Sequence[Row], teacher: str | None, folder: Folder) -> list[str] | None:
        """Each row's reasoning. A resumed run keeps its own, as the teacher might now say more."""
        kept = folder.work / "traces.json"
        if folder.checkpoint.exists() and kept.exists():
            return list(json.loads(kept.read_bytes()))
        lacking = [row for row in rows if not own_reasoning(row)]
        verdicts = self.call(lambda bench: _teach(bench, teacher, lacking)) if teacher and lacking else []
        statuses = Counter(verdict.status for verdict in verdicts)
        if statuses["skipped"] or statuses["error"] > MOST_TEACHER_FAILURES * len(verdicts):
            return None
        written = (verdict.text or "" for verdict in verdicts)
        traces = [own_reasoning(row) or next(written, "") for row in rows]
        with folder.replacing(kept) as file:
            file.write(json.dumps(traces).encode())
        return traces

    def _targets(
        self, student: "Student", traces: Sequence[str], wanted: Sequence[str], limit: float
    ) -> tuple[list[dict[str, "Target"]], list[dict[str, "Target"]]]:
        """For training and for measuring. The rows that give none leave the split."""
        split, remaining = self.split, iter(traces)

        def usable(rows: list[Row], held_out: bool) -> list[dict[str, "Target"]]:
            kept = []
            for row in rows:
                trace = next(remaining)
                lesson = lesson_of(row, trace)
                # A held-out row stays though the teacher got it wrong, or only easy ones would be left.
                names = [
                    name for name in (STYLES if held_out else wanted) if name == "direct" or lesson.reasoning
                ]
                example = {name: student.target(chat_of(row, name), lesson.reply(name)) for name in names}
                if not held_out and names != wanted:
                    split.dropped["whose reasoning is wrong" if trace else "on which the teacher failed"] += 1
                elif any(len(target.ids) > limit for target in example.values()):
                    split.dropped[f"of over {limit:,} tokens"] += 1
                else:
                    kept.append((row, example))
            rows[:] = [row for row, _ in kept]
            return [example for _, example in kept]

        return usable(split.train, False), usable(split.held_out, True)

    def _measure(self, student: "Student", examples: Sequence[dict[str, "Target"]], stage: str) -> Report:
        found: dict[str, list[tuple[float, bool]]] = {name: [] for name in STYLES}
        for done, example in enumerate(examples):
            self.progress(stage, done, len(examples))
            for name, target in example.items():
                found[name].append(student.measure(target))
        self.progress(stage, len(examples), len(examples))
        losses = {name: fmean(loss for loss, _ in own) for name, own in found.items() if own}
        return {
            "loss": fmean(losses.values()),
            **{f"{name}_loss": losses.get(name) for name in STYLES},
            "accuracy": fmean(exact for _, exact in found["direct"]),
        }

    def _announce(self, device: str) -> None:
        split = self.split
        split.require_both()
        if len({row.label for row in split.train}) < 2:
            raise InputError("The rows to train on all have one label. Add faithful and hallucinated ones.")
        where = "GPU" if device == "cuda" else "CPU"
        log.info(
            f"Training on {len(split.train):,} rows on the {where}; {len(split.held_out):,} are held out."
        )
        for cause, count in split.dropped.items():
            log.warning(f"Dropped: {count:,} {cause}.")

    def _finish(self, folder: Folder, measured: Report) -> Report:
        split = self.split
        with folder.replacing(self.out / HELD_OUT) as file:
            file.writelines(
                manifest_line(msgspec.structs.replace(row, split="test")) for row in split.held_out
            )
        rows = {
            "trained": len(split.train),
            "trained_from_test": sum(row.split == "test" for row in split.train),
            "held_out": len(split.held_out),
            "dropped": dict(split.dropped),
        }
        folder.note(finished=True, vcheck=__version__, rows=rows, held_out=measured)
        return folder.record


async def _teach(bench: Workbench, teacher: str, rows: Sequence[Row]) -> list[Verdict]:
    reasons = bench.catalogue.table(teacher).get("read") in ("zero-shot", "few-shot")
    return await (await bench.checker(teacher if reasons else f"{teacher}:zero-shot")).score(rows)


async def _score(bench: Workbench, checkers: dict[str, str], rows: Sequence[Row]) -> list[dict[str, Any]]:
    records = []
    for title, name in checkers.items():
        for row, verdict in zip(rows, await (await bench.checker(name)).score(rows), strict=True):
            named = {key: getattr(row, key) for key in ("id", "dataset", "group", "question_hash", "label")}
            records.append({"checker": title, "status": verdict.status, "score": verdict.score, **named})
    return records


def _compared(records: list[dict[str, Any]]) -> Report:
    """By data set, since AUROC over a pool would reward learning each set's share of hallucinations."""
    import pandas as pd

    from vcheck.stats import analyze

    found = analyze(pd.DataFrame(records), compare="before").to_dict()
    changes = {row["dataset"]: row for row in found["comparisons"] if row["checker"] == "after"}
    datasets = {}
    for name, own in found["checkers"]["after"]["datasets"].items():
        aurocs = {title: each["datasets"][name]["auroc"] for title, each in found["checkers"].items()}
        if (length := aurocs["length"]) is not None:
            aurocs["length"] = max(length, 1 - length)  # a model can learn it either way round
        change = {key: changes.get(name, {}).get(key) for key in ("delta", "ci")}
        datasets[name] = {"n": own["n"], **aurocs, **change}
    return {"datasets": datasets, "notes": found["notes"]}
