"""`vcheck fit`: blend and calibrate checkers on the user's labels."""

import click

from vcheck.cli.deciding import (
    format_option,
    labels_option,
    print_result,
    read_records,
    scores_argument,
    share_option,
)


@click.command(short_help="Blend and calibrate checkers on your labels into a new checker.")
@scores_argument
@click.option(
    "-c",
    "--checker",
    "checkers",
    multiple=True,
    metavar="NAME",
    help="A checker to blend. Repeatable; one alone is calibrated.  [default: all but saved ones]",
)
@labels_option
@share_option(
    "--prevalence",
    "The share of hallucinated answers where it will run, such as 0.05.  [default: as in the labels]",
)
@click.option("--save", metavar="FILE.json", help="Write the blend, to run as vcheck score -c FILE.json.")
@format_option("text", "json")
def fit(
    scores: tuple[str, ...],
    checkers: tuple[str, ...],
    labels: tuple[str, ...],
    prevalence: float | None,
    save: str | None,
    output_format: str,
) -> None:
    """Blend and calibrate checkers on your labels into a new checker.

    It learns on the dev split, and says whether the blend really beats the best single checker on the test
    split. It calls no checker and costs nothing.

    SCORES are as for vcheck stats: files, folders, a store or -. With none, it reads standard input when
    that is a pipe or a file, else the default store.
    """
    from vcheck.decisions import fitting

    result = fitting.fit(read_records(scores, labels), checkers, prevalence=prevalence, save=save)
    print_result(result, output_format)
