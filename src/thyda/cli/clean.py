"""`thyda clean`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from thyda.cli.options import parse_columns
from thyda.cli.parsing import StrictCommand
from thyda.errors import ThydaError


class Command(StrictCommand):
    """Lets --langs take one or two values, although a Typer option takes a fixed number."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = [part for arg in args for part in (arg.split("=", 1) if arg.startswith("--langs=") else [arg])]
        if "--langs" in args[:-1]:
            index = args.index("--langs") + 1
            codes = _parse_language_codes(args.pop(index))
            while index < len(args) and _is_language_code(args[index], len(codes)):
                codes.append(args.pop(index))
            args.insert(index, ",".join(codes))
        return super().parse_args(ctx, args)


def command(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, directories or public corpora.")],
    langs: Annotated[str, Option(metavar="LANG [LANG]", help="Two languages for pairs, or one.")],
    output: Annotated[Path, Option("--output", "-o", help="The output file. Its suffix selects the format.")],
    held_out: Annotated[
        list[str] | None, Option(metavar="FILE", help="A validation or test set whose overlap is removed.")
    ] = None,
    recipe: Annotated[Path | None, Option(help="Take the rules from this file's [clean] table.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a rule: numbers=false, preset=paper."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="For the rejected rows and the report. [default: OUTPUT.report]"),
    ] = None,
    encoding: Annotated[
        str | None, Option(help="The inputs' and held-out files' encoding, if it is not Unicode: cp1252.")
    ] = None,
    format: Annotated[
        str | None, Option(help="The inputs' format, if their suffixes do not show it.")
    ] = None,
    columns: Annotated[str | None, Option(help="A column for each language, by name or number: 2,3.")] = None,
    split: Annotated[bool, Option(help="Split monolingual paragraphs into sentences.")] = True,
) -> None:
    """Normalise, filter and deduplicate corpora."""
    from thyda.corpus.cleaning.files import clean_files, pair_sources
    from thyda.corpus.cleaning.settings import CleanSettings
    from thyda.corpus.sources import Source, expand_sources
    from thyda.files import check_not_symlink, check_output_not_input, is_stream
    from thyda.progress import log_info
    from thyda.settings import apply_overrides
    from thyda.text.languages import get_language

    languages = [get_language(code).code for code in _parse_language_codes(langs)]
    overrides = [assignment.strip().removeprefix("clean.") for assignment in assignments or []]
    settings = CleanSettings.parse(
        apply_overrides(_load_clean_table(recipe) if recipe else {}, overrides), "clean"
    )
    source_options = {
        "encoding": encoding,
        "format": format,
        "split": split,
        "columns": parse_columns(columns),
    }
    sources = expand_sources(
        [Source.parse({"paths": name, **source_options}, name) for name in inputs], Path()
    )
    held_out_sources = expand_sources(
        [Source.parse({"paths": name, "encoding": encoding}, name) for name in held_out or []], Path()
    )
    if recipe:
        check_output_not_input(output, recipe)
    if report is None and not is_stream(output):
        report = output.parent / f"{output.name}.report"
        check_not_symlink(report)
    sources = pair_sources(sources, languages)
    embed = None
    if encoder := settings.get_encoder(languages):
        from thyda.cli.encoder import load_embedder
        from thyda.devices import MachineConfig
        from thyda.recipe.loader import read_explicit_values

        embed = load_embedder(
            encoder, MachineConfig.parse(read_explicit_values(recipe).get("machine", {}), "machine")
        )
    result = clean_files(
        sources, languages, output, settings, held_out=held_out_sources, report_directory=report, embed=embed
    )
    result.print_summary()
    if report:
        log_info(f"The kept rows are in {output}. The rejected rows and report.html are in {report}.")


def _parse_language_codes(langs: str) -> list[str]:
    from thyda.text.languages import PROFILES, get_cld2_names

    codes = re.split(r"[,\s]+", langs.strip(", "))
    if len(codes) == 1 and len(halves := langs.split("-")) == 2:
        if set(halves) == set(PROFILES):
            return halves
        if len(set(halves) & set(get_cld2_names())) == 2:
            raise ThydaError(
                f"'{langs}' may be a pair, or a language and its region; "
                f"write --langs {' '.join(halves)} or --langs {halves[0]}"
            )
    return codes


def _is_language_code(argument: str, preceding_count: int) -> bool:
    """Whether an argument that follows `preceding_count` language codes is another one, and not an input."""
    from thyda.text.languages import get_cld2_names

    if not re.fullmatch("[A-Za-z]+([-_][A-Za-z]+)?", argument):
        return False
    if preceding_count == 2:
        return len(argument) <= 3 and not Path(argument).exists()
    return not Path(argument).exists() or argument in get_cld2_names()


def _load_clean_table(recipe: Path) -> dict[str, Any]:
    from thyda.recipe.loader import read_explicit_values

    if not isinstance(rules := read_explicit_values(recipe).get("clean"), dict):
        raise ThydaError(f"{recipe} has no [clean] table")
    return rules
