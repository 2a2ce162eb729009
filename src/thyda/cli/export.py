"""`thyda export`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from thyda.cli import options
from thyda.errors import ThydaError


def command(
    model: Annotated[Path, Argument(help="A trainable model: a directory or a name.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A new directory, for inference only unless export.weights is int8. [default: in place]",
        ),
    ] = None,
    recipe: options.RecipeFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Convert a model to CTranslate2, and check the result against PyTorch."""
    from thyda.files import fill_empty_directory, require_empty_directory
    from thyda.model.compaction import is_compact
    from thyda.model.manifest import find_model_directories
    from thyda.model.registry import STARTER_DIRECTORY, resolve_model_path
    from thyda.progress import log_info
    from thyda.recipe.settings import load_pipeline_config
    from thyda.recipe.unused_settings import find_unused_keys, log_unused_keys

    config = load_pipeline_config(recipe, assignments or [])
    quantization = config.export.quantization
    compact = config.export.weights == "int8"
    model = resolve_model_path(model)
    directories = dict.fromkeys(find_model_directories(model).values())
    output = output or model
    is_in_place = output.exists() and output.samefile(model)
    if not is_in_place:
        require_empty_directory(output)
    elif model.samefile(STARTER_DIRECTORY):
        raise ThydaError("the built-in model cannot be exported in place; name a new directory with --output")
    elif compact and not all(map(is_compact, directories)):
        raise ThydaError(
            f'export.weights = "int8" would delete the transformers weights in {model}; '
            "name a new directory with --output"
        )
    applied_keys = {"export.quantization", "export.weights"} if compact else {"export.quantization"}
    log_unused_keys("export", find_unused_keys(config, applied_keys))
    from thyda.training.export import export

    gaps = {}
    with nullcontext(model) if is_in_place else fill_empty_directory(output) as staging:
        for directory in directories:
            relative_path = directory.relative_to(model)
            agreement = export(directory, staging / relative_path, quantization, compact=compact)
            gaps[output / relative_path] = agreement["log_probability_gap"]
    for destination, gap in gaps.items():
        log_info(f"{destination}: {quantization} weights, within {gap:.3f} nats per token of PyTorch's.")
