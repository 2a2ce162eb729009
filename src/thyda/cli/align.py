"""`thyda align`."""

from pathlib import Path
from typing import Annotated

import typer

from thyda.cli.options import parse_columns
from thyda.errors import ThydaError


def command(
    docs: Annotated[
        list[str],
        typer.Argument(
            metavar="DOCS...",
            help="JSON Lines or a table with a document a row, two text files, or directories of text files.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The sentence pairs, as a corpus.")],
    langs: Annotated[tuple[str, str], typer.Option(help="The two languages.")] = ("en", "is"),
    links: Annotated[
        Path | None,
        typer.Option(
            help="Every link and unmatched sentence, with its score.", show_default="OUT.links.jsonl"
        ),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(help="Leave less probable links unmatched.", show_default="0.3")
    ] = None,
    dictionary: Annotated[
        list[str] | None,
        typer.Option(help="A parallel corpus or dictionary to learn words from as well. Repeatable."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Also compare sentence embeddings: sentence-transformers/LaBSE, or a directory.",
        ),
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="The text is already a sentence a line.")] = False,
    columns: Annotated[str | None, typer.Option(help="Each language's column or key, such as 2,3.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text's encoding, if it is not Unicode.")] = None,
) -> None:
    """Turn translated documents into sentence pairs."""
    from thyda.corpus.align import MIN_SCORE, align_documents
    from thyda.corpus.align.output import get_links_path, write_alignment
    from thyda.corpus.sources import Source, expand_sources
    from thyda.corpus.writing import check_writable
    from thyda.files import check_output_not_input
    from thyda.progress import log_info
    from thyda.text.languages import get_language

    languages = [get_language(code).code for code in langs]
    if len(docs) > 2:
        raise ThydaError(f"give one or two paths, not {len(docs)}; for many documents, name their directory")
    settings = {"paths": docs, "encoding": encoding, "columns": parse_columns(columns), "split": not lines}
    source, *others = expand_sources([Source.parse(settings, "DOCS")], Path())
    if others:
        raise ThydaError(f"{' '.join(docs)} matches several files; name their directory instead")
    seeds = expand_sources([Source.parse(name, "--dictionary") for name in dictionary or []], Path())

    check_writable(output)
    links = links or get_links_path(output)
    if links and links.resolve() == output.resolve():
        raise ThydaError(f"--links and --output are the same file: {output}")
    inputs = [path for corpus in (source, *seeds) for path in corpus.paths]
    for output_path in filter(None, (output, links)):
        check_output_not_input(output_path, *inputs)
        if any(path.is_dir() and output_path.resolve().is_relative_to(path.resolve()) for path in inputs):
            raise ThydaError(f"{output_path} is inside an input directory; write the result elsewhere")

    embed = None
    if encoder is not None:
        from thyda.cli.encoder import load_embedder
        from thyda.devices import MachineConfig
        from thyda.text.similarity import parse_encoder_location

        try:
            location = parse_encoder_location(encoder)
        except ValueError as error:
            raise ThydaError(f"--encoder: {error}") from None
        embed = load_embedder(location, MachineConfig())
    threshold = MIN_SCORE if min_score is None else min_score
    link_counts = write_alignment(
        align_documents(source, languages, seeds=seeds, min_score=threshold, embed=embed),
        languages,
        output,
        links,
    )
    unmatched = [link_counts.pop(link_type, 0) for link_type in ("1-0", "0-1")]
    counts = ", ".join(f"{count:,} {link_type}" for link_type, count in link_counts.most_common())
    log_info(f"{link_counts.total():,} pairs in {output}" + (f": {counts}" if counts else ""))
    log_info(f"Unmatched sentences: {unmatched[0]:,} {languages[0]}, {unmatched[1]:,} {languages[1]}")
    if links:
        log_info(f"Scores and unmatched sentences are in {links}")
