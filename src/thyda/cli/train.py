"""`thyda train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from thyda.cli import options


def command(
    parallel: options.ParallelCorpora,
    dev: options.DevCorpora,
    output: options.ModelOutput,
    languages: options.TrainedLanguages = None,
    source: options.SourceLanguage = None,
    target: options.TargetLanguage = None,
    synthetic: options.SyntheticCorpora = None,
    monolingual: options.MonolingualCorpora = None,
    start: Annotated[Path | None, Option(help="Fine-tune this Thyda model: a directory or a name.")] = None,
    recipe: options.RecipeFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train one model, for both directions unless --from or --to is given."""
    from thyda.model.registry import resolve_model_path
    from thyda.recipe.settings import load_pipeline_config

    config = load_pipeline_config(recipe, assignments or [])
    from thyda.recipe.by_hand.models import train

    corpora = options.build_corpora(config, languages, source, target, parallel, dev, synthetic, monolingual)
    train(corpora, output, config, start and resolve_model_path(start))
