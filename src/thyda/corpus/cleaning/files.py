"""Cleaning files into one file, as `thyda clean` does."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from thyda.corpus.cleaning import store
from thyda.corpus.cleaning.report import CleanReport
from thyda.corpus.cleaning.rows import TEXT_COLUMNS
from thyda.corpus.cleaning.run import clean, kept_rows
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.naming import strip_compression_suffix
from thyda.corpus.reading import read_batches, validate_source
from thyda.corpus.reading.streams import read_line_batches
from thyda.corpus.sources import Source, join_aligned_sources
from thyda.corpus.writing import check_writable, write_rows
from thyda.errors import ThydaError
from thyda.files import check_not_symlink, check_output_not_input, write_atomically
from thyda.staging import open_staging_directory
from thyda.text.similarity import Embedder

_STRUCTURED_SUFFIXES = (
    ".csv",
    ".jsonl",
    ".json",
    ".parquet",
    ".tmx",
    ".xml",
    ".xlf",
    ".xliff",
    ".po",
    ".mo",
    ".zip",
    ".whl",
)


def clean_files(
    sources: Sequence[Source],
    languages: Sequence[str],
    output: Path,
    settings: CleanSettings,
    *,
    held_out: Sequence[Source] = (),
    report_directory: Path | None = None,
    embed: Embedder | None = None,
) -> CleanReport:
    """Write the kept rows to `output`, and the rejected rows and the reports to `report_directory`."""
    check_writable(output)
    if output.is_dir():
        raise ThydaError(f"output {output} is a directory; expected a file path")
    report_paths = (
        [report_directory / name for name in (store.REJECTED_FILE, *store.REPORT_FILES)]
        if report_directory
        else []
    )
    if report_directory and (
        report_directory.is_file() or output.resolve() in map(Path.resolve, (report_directory, *report_paths))
    ):
        raise ThydaError(
            f"the report directory {report_directory} is a file or overlaps the output; set --report"
        )
    check_not_symlink(*report_paths)
    inputs = [path for source in (*sources, *held_out) for path in source.paths]
    for target in (output, *report_paths):
        check_output_not_input(target, *inputs)
        if parent := next((path for path in inputs if path.resolve() in target.resolve().parents), None):
            raise ThydaError(f"{target} is inside the input {parent}; choose another output path")
    # The first corpus is read immediately, so validating it here would read it twice.
    for source in sources[1:]:
        validate_source(source, languages)
    held_out_sentences = _read_sentences(held_out, languages)
    with _create_work_directory(report_directory) as work_directory:
        report = clean(sources, languages, work_directory, settings, held_out_sentences, embed)
        first = report.corpora[0]
        if not first.kept and set(first.rejected) <= {"unreadable"}:
            validate_source(sources[0], languages)
        write_rows(output, languages, _iter_output_rows(work_directory, languages, output))
        for target in report_paths:
            with write_atomically(target) as temporary:
                shutil.move(work_directory / target.name, temporary)
    return report


def _create_work_directory(report_directory: Path | None) -> AbstractContextManager[Path]:
    """Prefer a sibling of `report_directory`, whose file system has space for a corpus."""
    if report_directory:
        return open_staging_directory(report_directory.resolve(), exclusive=True)
    return open_staging_directory(Path(tempfile.gettempdir(), "thyda-clean"))


def pair_sources(sources: Sequence[Source], languages: Sequence[str]) -> list[Source]:
    """Join `x.en` with `x.is`, or any two plain-text files if they are the only sources."""
    if len(languages) != 2:
        return list(sources)
    if len(sources) == 2 and all(map(_is_plain_text, sources)):
        first, second = sources
        return [first.model_copy(update={"paths": first.paths + second.paths})]
    return join_aligned_sources(sources, languages)


def _get_suffix(path: Path) -> str:
    return Path(strip_compression_suffix(path.name)).suffix.lower()


def _is_plain_text(source: Source) -> bool:
    if len(source.paths) != 1 or source.format not in (None, "text"):
        return False
    (path,) = source.paths
    if not path.is_file() or _get_suffix(path) in (".tsv", *_STRUCTURED_SUFFIXES):
        return False
    lines = next(read_line_batches(path, source.encoding), None)
    return lines is None or 2 * lines.str.contains("\t").sum() < len(lines)


def _read_sentences(sources: Sequence[Source], languages: Sequence[str]) -> dict[str, list[str]]:
    sentences: dict[str, list[str]] = {code: [] for code in languages}
    for source in sources:
        is_monolingual = _is_plain_text(source)
        codes = languages[:1] if is_monolingual else languages
        validate_source(source, codes)
        for rows in read_batches(source.model_copy(update={"split": False}), codes):
            # A monolingual file is matched against both sides, so its language need not be known.
            for code in languages:
                sentences[code] += rows[codes[0] if is_monolingual else code].drop_nulls().to_list()
    return sentences


def _iter_output_rows(directory: Path, languages: Sequence[str], output: Path) -> Iterator[Sequence[str]]:
    if len(languages) == 2:
        for table in store.read_kept_tables(directory):
            yield from zip(*(table[column].to_list() for column in TEXT_COLUMNS), strict=True)
        return
    separates_documents = _get_suffix(output) not in _STRUCTURED_SUFFIXES
    previous = None
    for corpus, document, sentence in kept_rows(directory):
        if separates_documents and previous not in (None, (corpus, document)):
            yield ("",)
        previous = corpus, document
        yield (sentence,)
