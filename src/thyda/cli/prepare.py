"""`thyda prepare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from thyda.cli import options


def command(
    inputs: Annotated[list[str], Argument(metavar="CORPUS...", help="Clean corpora.")],
    output: Annotated[Path, Option("--output", "-o", help="A new directory for the shards.")],
    languages: options.Languages = ("en", "is"),
    monolingual: Annotated[
        str | None, Option(metavar="LANG", help="The input is text in this language.")
    ] = None,
) -> None:
    """Write corpora as shards, for training on a machine without the corpus libraries."""
    from thyda.progress import log_info
    from thyda.recipe.by_hand.data import prepare
    from thyda.text.languages import get_language

    codes = [get_language(code).code for code in ([monolingual] if monolingual else languages)]
    log_info(f"{len(prepare(options.parse_sources(inputs), codes, output)):,} rows are in {output}.")
