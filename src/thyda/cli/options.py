"""Options that several commands share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from thyda.errors import ThydaError
from thyda.text.languages import get_language

if TYPE_CHECKING:
    from thyda.corpus.sources import Source
    from thyda.recipe.by_hand.models import TrainingCorpora
    from thyda.recipe.settings import SingleStageConfig

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting: train.updates=500.")
]
RecipeFile = Annotated[Path | None, Option("--recipe", help="Take the settings from this recipe.")]
SourceLanguage = Annotated[
    str | None, Option("--from", metavar="LANG", help="The language to translate from.")
]
TargetLanguage = Annotated[str | None, Option("--to", metavar="LANG", help="The language to translate into.")]
Languages = Annotated[tuple[str, str], Option("--langs", metavar="LANG LANG", help="The corpora's columns.")]
TrainedLanguages = Annotated[
    tuple[str, str] | None,
    Option("--langs", metavar="LANG LANG", help="The corpora's columns. [default: the recipe's, or en is]"),
]
ModelOutput = Annotated[
    Path, Option("--output", "-o", help="The directory for the model and its checkpoints.")
]
ParallelCorpora = Annotated[
    list[str], Argument(metavar="CORPUS...", help="Clean pairs, or directories from thyda prepare.")
]
DevCorpora = Annotated[
    list[str],
    Option("--dev", metavar="CORPUS", help="The validation set. Repeat the option for two aligned files."),
]
SyntheticCorpora = Annotated[
    list[str] | None,
    Option(metavar="LANG=CORPUS", help="Backtranslated pairs whose original text is in LANG."),
]
MonolingualCorpora = Annotated[
    list[str] | None,
    Option(metavar="LANG=TEXT", help="Text for the vocabulary, denoising and online backtranslation."),
]


def parse_sources(names: Sequence[str]) -> list["Source"]:
    from thyda.corpus.sources import Source

    return [Source.parse(name, name) for name in names]


def build_corpora(
    config: "SingleStageConfig",
    languages: tuple[str, str] | None,
    source: str | None,
    target: str | None,
    parallel: Sequence[str],
    dev: Sequence[str],
    synthetic: Sequence[str] | None,
    monolingual: Sequence[str] | None,
) -> "TrainingCorpora":
    """With neither `source` nor `target`, both directions are trained."""
    from thyda.recipe.by_hand.models import TrainingCorpora
    from thyda.text.codec import Direction, filter_directions

    match languages or config.languages or ("en", "is"):
        case str(first), str(second):
            pair = Direction(get_language(first).code, get_language(second).code)
        case invalid:
            raise ThydaError(f"languages must be two language codes, got {invalid!r}")
    if pair.source == pair.target:
        raise ThydaError(f"--langs takes two different languages, got '{pair.source}' twice")
    if not (directions := filter_directions([pair, pair.reverse], source, target)):
        raise ThydaError(f"--from and --to must be {pair.source} and {pair.target}, in either order")

    def group_by_language(entries: Sequence[str] | None) -> dict[str, list["Source"]]:
        sources: dict[str, list[Source]] = {}
        for code, name in parse_language_entries(entries, pair):
            sources.setdefault(code, []).extend(parse_sources([name]))
        return sources

    return TrainingCorpora(
        pair,
        directions,
        parse_sources(parallel),
        parse_sources(dev),
        group_by_language(synthetic),
        group_by_language(monolingual),
    )


def parse_columns(columns: str | None) -> list[int | str] | None:
    """Parse --columns: names or 1-based numbers, separated by commas."""
    if not columns:
        return None
    return [int(name) if name.isdecimal() else name for name in map(str.strip, columns.split(","))]


def parse_language_entries(entries: Sequence[str] | None, pair: tuple[str, str]) -> Iterator[tuple[str, str]]:
    """Parse each LANG=NAME as (code, name)."""
    for entry in entries or []:
        code, equals, name = entry.partition("=")
        if not equals or get_language(code).code not in pair:
            raise ThydaError(f"write '{entry}' as {pair[0]}=FILE or {pair[1]}=FILE")
        yield get_language(code).code, name
