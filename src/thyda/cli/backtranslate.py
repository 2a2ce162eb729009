"""`thyda backtranslate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from thyda.cli import options
from thyda.errors import ThydaError


def command(
    text: Annotated[list[str], Argument(metavar="TEXT...", help="Monolingual text in the --from language.")],
    model: Annotated[Path, Option(help="A model directory or name.")],
    output: Annotated[Path, Option("--output", "-o", help="The output file for the synthetic pairs.")],
    source: options.SourceLanguage = None,
    target: options.TargetLanguage = None,
    languages: Annotated[
        tuple[str, str] | None,
        Option("--langs", metavar="LANG LANG", help="The output's columns. [default: alphabetical]"),
    ] = None,
    recipe: options.RecipeFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Translate monolingual text into synthetic pairs. Tags and noise are added later, in training."""
    from thyda.model.registry import resolve_model_path
    from thyda.recipe.by_hand.data import backtranslate
    from thyda.recipe.settings import load_pipeline_config
    from thyda.text.languages import get_language
    from thyda.translation.translator import Translator

    config = load_pipeline_config(recipe, assignments or [])
    direction = Translator(model).resolve_direction(source, target)
    columns = [get_language(code).code for code in languages or sorted(direction)]
    if sorted(columns) != sorted(direction):
        raise ThydaError(f"--langs must be {direction.source} and {direction.target}, in either order")
    backtranslate(resolve_model_path(model), options.parse_sources(text), direction, columns, output, config)
