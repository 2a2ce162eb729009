"""The public `Translator` class."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

from thyda.documents.base import MAX_DOCUMENT_BYTES, Document
from thyda.documents.formats.text import (
    PlainTextDocument,
    count_source_lines,
    iter_text_blocks,
    parse_line,
    render_text_block,
)
from thyda.documents.registry import detect_format, get_document_class
from thyda.errors import ThydaError
from thyda.files import check_output_not_input, write_atomically
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.model.registry import ModelName, resolve_model_directories
from thyda.text.codec import Direction
from thyda.text.encoding import find_bom, make_peekable
from thyda.text.language_id import Detection
from thyda.text.lines import iter_lines
from thyda.text.markup import Block
from thyda.translation.directions import DirectionSelector, extract_sample
from thyda.translation.glossary import Glossary
from thyda.translation.pipeline import Pipeline, Sentence
from thyda.translation.report import TranslationReport

# These bound memory use, whatever the input's length.
MAX_CHUNK_BLOCKS = 5000
MAX_CHUNK_CHARACTERS = 300_000
MAX_BEAM_SIZE = 64
IN_TARGET_REASON = "texts already in the target language"


@dataclass(frozen=True)
class Translation:
    text: str
    # Its source equals its target for a text that was already in the target language.
    direction: Direction
    sentences: list[Sentence]
    report: TranslationReport
    # The source language with its confidence, if it was detected.
    detection: Detection | None


class _BlockResult(NamedTuple):
    source: Block
    translation: Block
    sentences: list[Sentence]


class Translator:
    """Translates text and documents. It is thread-safe, and batches concurrent requests together."""

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] | None = None,
        *,
        glossary: Mapping[str, str] | str | PathLike[str] | None = None,
        beam: int | None = None,
        device: str = "auto",
        threads: int = 0,
    ) -> None:
        """`model` is a directory, an installed model's name, a sequence of those, or None for the defaults.

        If `beam` is None, each model uses the one in its manifest, or 4.
        """
        if beam is not None and not 1 <= beam <= MAX_BEAM_SIZE:
            raise ThydaError(f"beam must be from 1 to {MAX_BEAM_SIZE}, got {beam}")
        self.model_directories = resolve_model_directories(model)
        self._glossary = None
        if glossary:
            self._glossary = (
                Glossary.from_mapping(glossary)
                if isinstance(glossary, Mapping)
                else Glossary.read(Path(glossary), self.languages)
            )
        self._beam_size = beam
        self._device = device
        self._threads = threads
        self._generators: dict[Path, SequenceGenerator] = {}
        self._pipelines: dict[Direction, Pipeline] = {}
        self._load_lock = threading.RLock()
        self._close_event = threading.Event()
        # The running count of sentences with unresolved quality issues.
        self.flagged_sentence_count = 0

    @property
    def directions(self) -> list[Direction]:
        return list(self.model_directories)

    @property
    def languages(self) -> list[str]:
        return sorted({code for direction in self.model_directories for code in direction})

    @property
    def _selector(self) -> DirectionSelector:
        return DirectionSelector(self.directions)

    @property
    def loaded_directories(self) -> list[Path]:
        """The model directories that have been loaded."""
        return list(self._generators)

    def detect(self, text: str) -> list[Detection]:
        """The models' languages, in descending order of probability for `text`.

        The confidences sum to less than 1 if the text may be in another language. If it clearly is,
        that language comes first, and translation without a source is refused.
        """
        return self._selector.detect(text)

    def resolve_direction(
        self, source: str | None = None, target: str | None = None, text: str | None = None
    ) -> Direction:
        """The direction that matches `source` and `target`. If `source` is None, it is detected in `text`."""
        return self._selector.select(source, target, text).direction

    def load(self) -> None:
        """Load every model eagerly, instead of on first use."""
        for direction in self.model_directories:
            self._get_pipeline(direction)

    def load_generator(self, directory: Path) -> SequenceGenerator:
        """Override this to use another engine."""
        return SequenceGenerator.load(directory, self._device, self._threads, close_event=self._close_event)

    def close(self) -> None:
        """Free the models. Translations in progress on other threads stop at their next batch."""
        with self._load_lock:
            self._close_event.set()
            self._generators = {}
            self._pipelines = {}
            self._close_event = threading.Event()

    def translate(
        self, text: str, source: str | None = None, target: str | None = None, *, format: str = "text"
    ) -> str:
        """`format` is `text` or a document format, such as `html` or `md`."""
        return self.translate_texts([text], source, target, format=format)[0].text

    def translate_texts(
        self,
        texts: Sequence[str],
        source: str | None = None,
        target: str | None = None,
        *,
        format: str = "text",
    ) -> list[Translation]:
        """Translate several texts in shared batches. Without `source`, each one's language is detected.

        A text that is already in the target language is returned unchanged, unless it is the only one.
        """
        documents = [get_document_class(format).from_text(text) for text in texts]
        choices = self._selector.select_for_batch(documents, source, target)
        translations = {}
        for direction in dict.fromkeys(direction for direction, _ in choices):
            indices = [index for index, choice in enumerate(choices) if choice.direction == direction]
            # An empty block after each document resets the context.
            blocks = (block for index in indices for block in (*documents[index].blocks, []))
            results = self._translate_blocks(blocks, direction)
            for index in indices:
                document, report = documents[index], TranslationReport()
                *document_results, _ = islice(results, len(document.blocks) + 1)
                if direction in self.model_directories:
                    text = _render(document, document.to_text, document_results, direction, report)
                else:
                    text, report = texts[index], TranslationReport(direction, [], Counter([IN_TARGET_REASON]))
                sentences = [sentence for result in document_results for sentence in result.sentences]
                translations[index] = Translation(
                    text, direction, sentences, report, choices[index].detection
                )
        return [translations[index] for index in range(len(texts))]

    def translate_lines(
        self,
        lines: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        report: TranslationReport | None = None,
    ) -> Iterator[str]:
        """One translation for each line, streamed. No sentence spans two lines."""
        return self._stream_blocks(map(parse_line, lines), source, target, report)

    def translate_stream(
        self,
        lines: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        report: TranslationReport | None = None,
    ) -> Iterator[str]:
        """Stream plain text. `lines` include their line endings, and a sentence may span several."""
        return self._stream_blocks(iter_text_blocks(lines), source, target, report)

    def translate_document(
        self,
        data: bytes,
        format: str,
        source: str | None = None,
        target: str | None = None,
        *,
        encoding: str | None = None,
        report: TranslationReport | None = None,
    ) -> bytes:
        document = get_document_class(format).from_bytes(data, encoding)
        direction = self._selector.select_for_document(document, source, target).direction
        results = list(self._translate_blocks(document.blocks, direction))
        return _render(document, document.to_bytes, results, direction, report or TranslationReport())

    def translate_file(
        self,
        path: str | PathLike[str],
        output: str | PathLike[str],
        source: str | None = None,
        target: str | None = None,
        *,
        format: str | None = None,
        encoding: str | None = None,
    ) -> TranslationReport:
        """`format` defaults to that of the suffix of `path`. `output` is written atomically."""
        path, output = Path(path), Path(output)
        check_output_not_input(output, path)
        format = format or detect_format(path.name, self.languages)
        report = TranslationReport()
        with (
            path.open("rb") as stream,
            write_atomically(output) as temporary_path,
            temporary_path.open("wb") as output_stream,
        ):
            output_stream.writelines(
                self.translate_binary(
                    stream, format, source, target, name=path, encoding=encoding, report=report
                )
            )
        return report

    def translate_binary(
        self,
        stream: BinaryIO,
        format: str,
        source: str | None,
        target: str | None,
        *,
        name: str | Path,
        encoding: str | None = None,
        report: TranslationReport | None = None,
    ) -> Iterator[bytes]:
        """Translate an open file, incrementally if it is plain text. `name` identifies it in errors."""
        if get_document_class(format) is not PlainTextDocument:
            # One byte more than the limit is enough for the refusal.
            data = stream.read(MAX_DOCUMENT_BYTES + 1)
            yield self.translate_document(data, format, source, target, encoding=encoding, report=report)
            return
        buffer = make_peekable(stream)
        bom, bom_encoding = find_bom(buffer.peek(4))
        texts = self.translate_stream(iter_lines(buffer, name, encoding), source, target, report=report)
        yield bom
        yield from (text.encode(bom_encoding or "utf-8") for text in texts)

    def score_pairs(
        self, pairs: Sequence[tuple[str, str]], source: str | None = None, target: str | None = None
    ) -> list[float]:
        """The mean log-probability per token of each pair's second text, given its first."""
        direction = self.resolve_direction(source, target)
        return self._get_generator(direction).score_pairs(pairs, direction)

    def _stream_blocks(
        self,
        blocks: Iterable[Block],
        source: str | None,
        target: str | None,
        report: TranslationReport | None,
    ) -> Iterator[str]:
        blocks = iter(blocks)
        first_chunk = next(_chunk_blocks(blocks))
        direction = self._selector.select(source, target, extract_sample(first_chunk)).direction
        results = self._translate_blocks(chain(first_chunk, blocks), direction)

        def iter_texts() -> Iterator[str]:
            line = 1
            for number, result in enumerate(results, 1):
                if report:
                    report.direction = direction
                    report.add_block(result.source, result.sentences, number, line)
                    line += count_source_lines(result.source)
                yield render_text_block(result.source, result.translation)

        return iter_texts()

    def _translate_blocks(self, blocks: Iterable[Block], direction: Direction) -> Iterator[_BlockResult]:
        if direction not in self.model_directories:  # The text is already in the target language.
            yield from (_BlockResult(block, block, []) for block in blocks)
            return
        pipeline = self._get_pipeline(direction)
        history = pipeline.create_history()
        for chunk in _chunk_blocks(blocks):
            translated, sentences = pipeline.translate(chunk, history)
            self.flagged_sentence_count += sum(
                bool(sentence.doubts) for sentence in chain.from_iterable(sentences)
            )
            yield from map(_BlockResult, chunk, translated, sentences)

    def _get_pipeline(self, direction: Direction) -> Pipeline:
        with self._load_lock:
            if direction not in self._pipelines:
                generator = self._get_generator(direction)
                beam_size = self._beam_size or generator.manifest.beam or DecodingOptions.beam_size
                options = DecodingOptions(beam_size)
                self._pipelines[direction] = Pipeline(generator, direction, options, self._glossary)
            return self._pipelines[direction]

    def _get_generator(self, direction: Direction) -> SequenceGenerator:
        directory = self.model_directories[direction]
        with self._load_lock:
            if directory not in self._generators:
                self._generators[directory] = self.load_generator(directory)
            return self._generators[directory]


def _render[T](
    document: Document,
    serialize: Callable[[Sequence[Block], Direction], T],
    results: Sequence[_BlockResult],
    direction: Direction,
    report: TranslationReport,
) -> T:
    """Call `serialize`, a method of `document`, with the translations, and fill in `report`."""
    document.doubts = [
        sorted({doubt for sentence in result.sentences for doubt in sentence.doubts}) for result in results
    ]
    output = serialize([result.translation for result in results], direction)
    report.direction = direction
    report.untranslated += document.untranslated
    for number, (result, line) in enumerate(zip_longest(results, document.block_lines[: len(results)]), 1):
        report.add_block(result.source, result.sentences, number, line)
    return output


def _chunk_blocks(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    chunk = []
    character_count = 0
    for block in blocks:
        chunk.append(block)
        character_count += sum(len(run) for run in block if isinstance(run, str))
        if len(chunk) == MAX_CHUNK_BLOCKS or character_count >= MAX_CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            character_count = 0
    yield chunk
