"""`vcheck fit`: blend and calibrate checkers on the user's labels."""

import click

from vcheck.cli.stats import labels_option, read_records


def _parse_share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter("write a share, like 0.1 or 10%") from None


@click.command(short_help="Blend and calibrate checkers on your labels into a new checker.")
@click.argument("scores", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option(
    "-c",
    "--checker",
    "checkers",
    multiple=True,
    metavar="NAME",
    help="A checker to blend. Repeatable; one alone is calibrated.  [default: all but saved ones]",
)
@labels_option
@click.option(
    "--prevalence",
    metavar="SHARE",
    callback=_parse_share,
    help="The share of hallucinated answers where it will run, such as 0.05.  [default: as in the labels]",
)
@click.option("--save", metavar="FILE.json", help="Write the blend, to run as vcheck score -c FILE.json.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="What to print.",
)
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
    import json

    from vcheck.cli.terminal import output, plain
    from vcheck.decisions import fitting

    result = fitting.fit(read_records(scores, labels), checkers, prevalence=prevalence, save=save)
    if output_format == "json":
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        output.print("\n".join(map(plain, str(result).split("\n"))), soft_wrap=True)
