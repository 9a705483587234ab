"""What became of the chains, and whether the baselines can guess the labels."""

from rich.table import Table

from vcheck.cli.formats import checker_table, counted
from vcheck.cli.terminal import errors, say
from vcheck.studies.synth.funnel import Drop
from vcheck.studies.synth.leaks import Guess
from vcheck.studies.synth.synthesis import Funnel, Synthetic


def print_outcome(made: Synthetic, wanted: int, skipped: int) -> None:
    funnel = made.funnel
    errors.print("", _funnel_table(funnel, len(made.rows)), "")
    if made.guesses:
        errors.print(_guess_table(made.guesses), "")
    if made.rows:
        errors.print(made.finding, style="yellow" if any(guess.leak for guess in made.guesses) else "")
    if len(funnel.kept) < wanted and not funnel.unfinished:
        advice = (
            "Every passage has started one, so add documents."
            if funnel.tried == made.passages
            else "Most were dropped: try a stronger --model, or documents with more in common."
        )
        say(f"Kept {len(funnel.kept):,} of {counted(wanted, 'chain')}. {advice}", "yellow")
    if skipped:
        say(f"{counted(skipped, 'document')} could not be read.", "yellow")


def _funnel_table(funnel: Funnel, rows: int) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right")
    table.add_row(f"{funnel.tried:,}", "chains tried", style="bold")
    for reason in Drop:
        if funnel.dropped[reason]:
            table.add_row(f"-{funnel.dropped[reason]:,}", reason)
    if funnel.unfinished:
        table.add_row(f"-{funnel.unfinished:,}", "unfinished, for a rerun to take up")
    table.add_row(f"{len(funnel.kept):,}", f"kept, as {rows:,} model-labelled rows", style="bold")
    return table


def _guess_table(guesses: list[Guess]) -> Table:
    table = checker_table("faithful against", "AUROC", "95% interval", "")
    for guess in sorted(guesses, key=lambda guess: guess.baseline):
        interval = f"{guess.ci[0]:.2f} to {guess.ci[1]:.2f}"
        table.add_row(guess.baseline, guess.negatives, f"{guess.auroc:.2f}", interval, "leak" * guess.leak)
    return table
