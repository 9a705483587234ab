"""`vcheck probe`: does a generator use its context?"""

import sys
from pathlib import Path
from typing import Any

import click

from vcheck.cli.calling import calling_options, run_on, take_workbench
from vcheck.cli.deciding import (
    format_option,
)


@click.command(short_help="Test whether a generator uses its context.")
@click.argument("guideline")
@click.argument("questions")
@click.option(
    "-g",
    "--generator",
    "generators",
    multiple=True,
    metavar="MODEL",
    help="A chat model to test. Repeatable.",
)
@click.option(
    "-c",
    "--checker",
    "judge",
    default="nli",
    show_default=True,
    metavar="NAME",
    help="The checker that judges the reasoning.",
)
@click.option(
    "--write-contexts", metavar="FILE", help="Only write the contexts, as .xlsx or .jsonl, to be checked."
)
@click.option("--contexts", metavar="FILE", help="Use these checked contexts in place of retrieval.")
@click.option(
    "--embedding",
    metavar="MODEL",
    help="An ONNX model's folder or hub id.  [default: Xenova/all-MiniLM-L6-v2]",
)
@click.option(
    "--chunk-tokens",
    type=click.IntRange(16, 4096),
    default=512,
    show_default=True,
    metavar="N",
    help="The size of a passage.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For the shuffle and the intervals."
)
@click.option(
    "--out", metavar="FILE", help="Write the answers as a manifest. With -, the report goes to stderr."
)
@click.option("--html", metavar="FILE", help="Write the report as a page too.")
@format_option("table", "json")
@calling_options
def probe(
    guideline: str,
    questions: str,
    generators: tuple[str, ...],
    judge: str,
    write_contexts: str | None,
    contexts: str | None,
    embedding: str | None,
    chunk_tokens: int,
    seed: int,
    out: str | None,
    html: str | None,
    output_format: str,
    **options: Any,
) -> None:
    """Ask each question with the right passages, with noise among them, and with the wrong ones.

    GUIDELINE is text, Markdown or PDF. QUESTIONS is JSONL, CSV or .xlsx. Each has a gold answer and a span,
    the words of the guideline that settle it:

    \b
      {"question": "Is it taken with food?", "answer": "yes",
       "span": "Take each dose with a meal", "level": "light"}

    To try it on a fictional guideline:

    \b
      vcheck probe example:guideline example:questions -g ollama/MODEL
    """
    if write_contexts and (generators or out or html):
        raise click.UsageError("--write-contexts asks no model. Leave out -g, --out and --html.")
    if not write_contexts and not generators:
        raise click.UsageError("name a model to test with -g, or see its contexts with --write-contexts.")
    _check_outputs([guideline, questions, contexts], write_contexts, out, html)

    import msgspec

    from vcheck.cli.terminal import errors, output, say
    from vcheck.onnx_models.embedding import DEFAULT_MODEL, Embedder
    from vcheck.studies.probe.context_files import as_workbook, context_rows, read_cases
    from vcheck.studies.probe.contexts import build_cases
    from vcheck.studies.probe.inputs import read_guideline
    from vcheck.studies.probe.questions import read_questions

    as_jsonl = msgspec.json.Encoder().encode_lines
    bench = take_workbench(options)
    text = read_guideline(guideline)
    asked = read_questions(questions, text)
    checked = read_cases(contexts, asked) if contexts else None
    embedder = Embedder(embedding or DEFAULT_MODEL, bench.device)
    with errors.status("Retrieving"):
        cases = checked or build_cases(text, asked, embedder, chunk_tokens, seed)
    if write_contexts:
        encode = as_workbook if write_contexts.lower().endswith(".xlsx") else as_jsonl
        _write("Contexts", write_contexts, encode(context_rows(cases, embedder)))
        say("Check that no wrong passage gives its answer away. Then run again with --contexts FILE and -g.")
        return

    from vcheck.cli.probe_view import show
    from vcheck.pages.probe import render_probe
    from vcheck.studies.probe.findings import build_report
    from vcheck.studies.probe.trials import run_trials

    trials, self_judged = run_on(bench, lambda bench: run_trials(bench, cases, generators, judge, embedder))
    report = build_report(cases, trials, self_judged, judge=judge, embedding=embedder.name, seed=seed)
    if out:
        rows = [trial.manifest_row() for trial in trials if trial.reply.outcome != "missing"]
        _write("Answers", out, as_jsonl(rows))
    if html:
        _write("Report", html, render_probe(report, trials).encode())
    if output_format == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)), err="-" in (out, html))
    else:
        show(report, errors if "-" in (out, html) else output)
    if bench.unfinished:
        raise click.exceptions.Exit(1)


def _check_outputs(inputs: list[str | None], contexts: str | None, *others: str | None) -> None:
    taken = [Path(name).resolve() for name in inputs if name and name != "-"]
    for name in filter(None, (contexts, *others)):
        if Path(name).resolve() in taken:
            raise click.UsageError(f"{name} is named twice, and would be overwritten. Name another file.")
        taken.append(Path(name).resolve())
    if contexts and contexts != "-":
        if Path(contexts).suffix.lower() not in (".xlsx", ".jsonl"):
            raise click.UsageError("the file of --write-contexts must end in .xlsx or .jsonl.")
        if Path(contexts).exists():
            raise click.UsageError(f"{contexts} exists, and may hold edits. Delete it, or name another file.")


def _write(what: str, name: str, content: bytes) -> None:
    from vcheck.cli.terminal import say
    from vcheck.manifests.drafts import save

    if name == "-":
        sys.stdout.buffer.write(content)
        return
    save(name, content)
    say(f"{what}: {name}")
