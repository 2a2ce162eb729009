"""`thyda adapt`."""

from typing import Annotated

from typer import Argument

from thyda.cli import options


def command(
    model: Annotated[
        str,
        Argument(
            help="A hub name or directory: mBART, M2M100, NLLB, Marian, T5, BERT, XLM-R or Thyda's own."
        ),
    ],
    parallel: options.ParallelCorpora,
    dev: options.DevCorpora,
    output: options.ModelOutput,
    languages: options.TrainedLanguages = None,
    source: options.SourceLanguage = None,
    target: options.TargetLanguage = None,
    synthetic: options.SyntheticCorpora = None,
    monolingual: options.MonolingualCorpora = None,
    recipe: options.RecipeFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Fine-tune a pretrained model on a language pair, even one that it was not pretrained on."""
    from thyda.model.registry import resolve_path_or_hub_name
    from thyda.recipe.settings import load_pipeline_config

    # `--set train.KEY` can only refer to this command's training, so it means `adapt.train.KEY`.
    overrides = [f"adapt.{item}" if item.startswith("train.") else item for item in assignments or []]
    config = load_pipeline_config(recipe, overrides)
    location = resolve_path_or_hub_name(model)
    from thyda.recipe.by_hand.models import adapt

    corpora = options.build_corpora(config, languages, source, target, parallel, dev, synthetic, monolingual)
    adapt(location, corpora, output, config)
