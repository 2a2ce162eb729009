"""`thyda models`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from thyda.cli import options
from thyda.errors import ThydaError
from thyda.files import get_size_bytes
from thyda.model import registry
from thyda.model.manifest import Manifest, find_model_directories
from thyda.progress import log_info
from thyda.text.codec import Direction
from thyda.text.languages import get_language

# The best openly licensed models by their publisher's scores on newstest2021. Both are CC BY 4.0.
RECOMMENDED_MODELS = {
    "opus-mt-big-en-is": ("Helsinki-NLP/opus-mt-tc-big-en-gmq", Direction("en", "is")),
    "opus-mt-big-is-en": ("Helsinki-NLP/opus-mt-tc-big-gmq-en", Direction("is", "en")),
}
ModelName = Annotated[str, Argument(help="A name that thyda models list shows.")]

commands = Typer(no_args_is_help=True, rich_markup_mode=None, help="List, install and choose models.")


@commands.command("list")
def list_models() -> None:
    """Show the installed models. A star marks each direction's default."""
    defaults = registry.get_default_models()
    models = registry.list_installed_models()
    for name, directory in models.items():
        try:
            by_direction = find_model_directories(directory)
        except ThydaError as error:
            log_info(f"{name} cannot be used: {error}")
            continue
        directions = " ".join(
            f"{direction}{'*' * (defaults.get(direction) == name)}" for direction in by_direction
        )
        megabytes = get_size_bytes(directory) / 1e6
        origin = Manifest.read(next(iter(by_direction.values()))).provenance[0].get("model", "")
        print(f"{name:<{max(map(len, models))}}  {directions:<14} {megabytes:6.0f} MB  {origin}".rstrip())


@commands.command("get")
def download_recommended_models() -> None:
    """Download OPUS-MT big, the best openly licensed English-Icelandic models, and make them the default."""
    from thyda.training.importing import ImportRequest, import_model

    for name, (model, direction) in RECOMMENDED_MODELS.items():
        if name not in registry.list_installed_models():
            log_info(f"Fetching {model}, by the University of Helsinki's OPUS-MT project (CC BY 4.0)")
            import_model(ImportRequest(model, [direction]), registry.get_install_directory(name))
        registry.set_default_model(name)
        log_info(f"{name} is now the default for {direction}.")


@commands.command("import")
def install_model(
    model: Annotated[str, Argument(help="A hub name, or a directory of transformers weights.")],
    name: Annotated[str | None, Option(help="What to call it. [default: the last part of MODEL]")] = None,
    source: options.SourceLanguage = None,
    target: options.TargetLanguage = None,
    text: Annotated[
        list[str] | None, Option(metavar="LANG=FILE", help="Your own sentences, to trim by and to test on.")
    ] = None,
    trim: Annotated[bool, Option(help="Drop the pieces that the two languages do not need.")] = True,
    quantization: Annotated[str, Option(help="int8, float16 or float32.")] = "int8",
    default: Annotated[bool, Option("--default", help="Make it the default for its directions.")] = False,
) -> None:
    """Install an mBART, M2M100, NLLB, Marian or T5 model, for the directions that pass a self-test."""
    from thyda.text.lines import read_lines

    if bool(source) != bool(target):
        raise ThydaError("give both --from and --to, or neither for English and Icelandic")
    if quantization not in ("int8", "float16", "float32"):
        raise ThydaError(f"--quantization must be int8, float16 or float32, got '{quantization}'")
    direction = Direction(get_language(source or "en").code, get_language(target or "is").code)
    location = registry.resolve_path_or_hub_name(model)
    directory = registry.get_install_directory(name or Path(model.partition("@")[0]).resolve().name)
    texts: dict[str, list[str]] = {}
    for code, path in options.parse_language_entries(text, direction):
        texts.setdefault(code, []).extend(read_lines(Path(path)))
    from thyda.config.model import VocabularyAdaptationConfig
    from thyda.training.importing import ImportRequest, import_model

    requested = [direction] if source else [direction, direction.reverse]
    directions = import_model(
        ImportRequest(location, requested, texts, VocabularyAdaptationConfig(trim=trim), quantization),
        directory,
    )
    if default:
        registry.set_default_model(directory.name)
    supported = " and ".join(map(str, directions))
    log_info(f"Installed {directory.name} for {supported}. Use it with --model {directory.name}")


@commands.command("default")
def set_default_model(name: ModelName) -> None:
    """Use a model for its directions whenever --model is left out."""
    registry.set_default_model(name)


@commands.command("remove")
def remove_model(name: ModelName) -> None:
    """Delete an installed model."""
    registry.remove_model(name)
