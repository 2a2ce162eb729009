"""`thyda translate`. It uses argparse, because importing Typer would slow a cold start by a third."""

import io
import os
import stat
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from thyda.documents.formats.text import PlainTextDocument
from thyda.documents.registry import SUFFIXES, detect_format, get_document_class
from thyda.errors import ThydaError
from thyda.files import check_output_not_input, write_atomically
from thyda.model.registry import STARTER_DIRECTORY, STARTER_NOTICE
from thyda.progress import log_info
from thyda.text.encoding import check_encoding, find_bom, make_peekable
from thyda.text.lines import EncodingError, iter_lines
from thyda.translation.report import DoubtfulSentence, TranslationReport
from thyda.translation.translator import Translator

MAX_EXCERPT_CHARACTERS = 60


class _StoreOnce(Action):
    """Refuses a second, different value, where argparse would discard the first."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, option_string: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            raise ThydaError(f"{option_string} is given more than once; give it one value")
        setattr(namespace, self.dest, value)


def command(arguments: list[str]) -> None:
    """Translate text or a document. Without --from, the language is detected."""
    options = build_parser().parse_args(arguments)
    _check_options(options)
    translator = Translator(
        options.model, glossary=options.glossary, beam=options.beam, device=options.device or "auto"
    )
    format = options.format or "text"
    if options.input and not options.format and not options.lines:
        format = detect_format(options.input.name, translator.languages)
    if options.lines and get_document_class(format) is not PlainTextDocument:
        raise ThydaError(f"--lines requires plain text, but the format is {format}")
    if format.lower() == "docx" and not options.output and sys.stdout.isatty():
        raise ThydaError("name the file for the translated document with -o")
    report = TranslationReport()
    with ExitStack() as stack:
        if options.text is not None:
            # Encoding it again brings bytes that are not UTF-8 to the same check as a file's.
            stream: BinaryIO = io.BytesIO(f"{options.text}\n".encode(errors="surrogateescape"))
        else:
            stream = stack.enter_context(options.input.open("rb")) if options.input else sys.stdin.buffer
        output: BinaryIO = sys.stdout.buffer
        if options.output:
            output = stack.enter_context(stack.enter_context(write_atomically(options.output)).open("wb"))
        else:
            _check_stream_not_stdout(stream)
        try:
            _translate_stream(translator, stream, output, format, options, report)
        except EncodingError as error:
            if options.text is not None:
                raise
            raise ThydaError(f"{error}, or name its encoding, as in --encoding windows-1252") from None
        output.flush()
    _print_summary(report)
    if not options.model and STARTER_DIRECTORY in translator.loaded_directories:
        log_info(STARTER_NOTICE)


def _check_options(options: Namespace) -> None:
    if options.text is not None and options.input:
        raise ThydaError("give either TEXT or -i FILE")
    # Unlike Path's, this test does not fail on a text too long to be a name.
    if options.text and options.text.lower().endswith(tuple(SUFFIXES)) and os.path.isfile(options.text):  # noqa: PTH113
        raise ThydaError(f"{options.text} is a file; to translate what it holds, give it with -i")
    if options.encoding is not None:
        if options.text is not None:
            raise ThydaError("--encoding applies to a file or standard input, not to TEXT")
        check_encoding(options.encoding)
    if options.output:
        check_output_not_input(options.output, *filter(None, (options.input, options.glossary)))


def _check_stream_not_stdout(stream: BinaryIO) -> None:
    """With `>> FILE`, a translation of FILE would be appended to it and then be read as input."""
    with suppress(io.UnsupportedOperation):  # An in-memory stream has no descriptor.
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.fstat(sys.stdout.fileno())):
            raise ThydaError("standard output is also the input; write the result to another file")


def _translate_stream(
    translator: Translator,
    stream: BinaryIO,
    output: BinaryIO,
    format: str,
    options: Namespace,
    report: TranslationReport,
) -> None:
    name = options.input or "the input"
    languages = options.source, options.target
    is_text = get_document_class(format) is PlainTextDocument
    is_interactive = stream.isatty()
    stream = make_peekable(stream)
    lines = iter_lines(stream, name, options.encoding)
    if is_text and is_interactive:
        for number, line in enumerate(_normalize_endings(lines), 1):
            line_report = TranslationReport()
            _write_texts(output, translator.translate_lines([line], *languages, report=line_report))
            report.doubtful_sentences += (
                item._replace(line=number) for item in line_report.doubtful_sentences
            )
            report.untranslated += line_report.untranslated
    elif options.lines:
        _write_texts(output, translator.translate_lines(_normalize_endings(lines), *languages, report=report))
    elif is_text and not options.output and find_bom(stream.peek(4))[1] not in (None, "utf-8"):
        # Terminals and the tools of a pipeline do not read UTF-16.
        _write_texts(output, translator.translate_stream(lines, *languages, report=report))
    else:
        output.writelines(
            translator.translate_binary(
                stream, format, *languages, name=name, encoding=options.encoding, report=report
            )
        )


def _normalize_endings(lines: Iterable[str]) -> Iterator[str]:
    return (line.rstrip("\r\n") + "\n" for line in lines)


def _write_texts(output: BinaryIO, texts: Iterable[str]) -> None:
    output.writelines(map(str.encode, texts))
    output.flush()


def _print_summary(report: TranslationReport) -> None:
    if report.doubtful_sentences:
        log_info(f"Sentences that still looked wrong after a retry: {len(report.doubtful_sentences):,}")
    for sentence in report.doubtful_sentences:
        log_info(f"  {sentence.location}: {', '.join(sentence.doubts)}: {_format_excerpt(sentence)}")
    for reason, count in report.untranslated.most_common():
        log_info(f"Left untranslated: {reason} ({count:,})")


def _format_excerpt(sentence: DoubtfulSentence) -> str:
    """The start of the source. `repr` escapes control characters, which a terminal would interpret."""
    ellipsis = "…" if len(sentence.source) > MAX_EXCERPT_CHARACTERS else ""
    return repr(sentence.source[:MAX_EXCERPT_CHARACTERS] + ellipsis)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("thyda translate", description=command.__doc__, allow_abbrev=False)
    add = partial(parser.add_argument, action=_StoreOnce)
    add(
        "text",
        action="store",
        nargs="?",
        metavar="TEXT",
        help="the text to translate (default: standard input)",
    )
    add("--from", dest="source", metavar="LANG", help="the language to translate from")
    add("--to", dest="target", metavar="LANG", help="the language to translate into")
    add("--model", action="append", help="a model's directory or name; may be repeated; see thyda models")
    add("-i", "--input", type=Path, metavar="FILE", help="a text file or a document")
    add("-o", "--output", type=Path, metavar="FILE", help="the output file (default: standard output)")
    add("--format", help="text, html, md, docx, srt, vtt, po or xliff; by the file's suffix if omitted")
    add("--encoding", help="the input's encoding, such as windows-1252 (default: the declared one, or UTF-8)")
    add("--lines", action="store_true", help="line N out is line N in, and ends in a line feed")
    add("--glossary", type=Path, metavar="FILE", help="terminology: a table of terms and their translations")
    add("--beam", type=int, help="the beam size (default: the model's, or 4)")
    add("--device", help="auto (the default), cpu or cuda")
    return parser
