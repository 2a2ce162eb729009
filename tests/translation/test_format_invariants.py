"""Property-based tests of every format, with an adversarial engine and with one that copies its input."""

import io
import re
import zipfile
from collections import Counter
from functools import cache
from html import unescape

import docx
import fake_engines
import polib
import pytest
from docx.opc.constants import CONTENT_TYPE, NAMESPACE, RELATIONSHIP_TYPE
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

WORDS = [
    "harbour",
    "Boats",
    "sail",
    "the",
    "north wind",
    "STORM WARNING",
    "cold,",
    "late. They",
    "why? Nobody",
]
# None has a separator that is restyled, or a value that a word in WORDS spells out.
NUMBERS = ["17", "0042", "-9", "$64", "2041-11-09", "8.4.16", "06:45", "10.20.30.40"]
SPANS = ["{name}", "%(count)s", "https://example.org/map", "🌊"]
TOKEN_PATTERN = re.compile(
    "|".join([*map(re.escape, sorted(NUMBERS + SPANS, key=len, reverse=True)), r"\d+"])
)
INTERNAL_PATTERN = re.compile("[\U000f0000-\U0010ffff]|X\\d|%s|\\{0\\}")

PHRASES = st.lists(st.sampled_from(WORDS * 2 + NUMBERS + SPANS), min_size=1, max_size=3).map(" then ".join)
# A paragraph is a list of (text, is_emphasized) runs.
PARAGRAPHS = st.lists(st.tuples(PHRASES, st.booleans()), min_size=1, max_size=4)
DOCUMENTS = st.lists(PARAGRAPHS, min_size=1, max_size=3)
property_settings = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def join_runs(paragraph, opening="", closing=""):
    runs = (f"{opening}{text} too{closing}" if is_emphasized else text for text, is_emphasized in paragraph)
    return f"Now {' and '.join(runs)} again."


def build_cues(paragraphs, header, decimal_mark):
    return header + "\n".join(
        f"{number}\n00:00:0{number}{decimal_mark}000 --> 00:00:0{number}{decimal_mark}900\n"
        f"{join_runs(paragraph, '<i>', '</i>')}\n"
        for number, paragraph in enumerate(paragraphs, 1)
    )


def build_xliff(paragraphs):
    sources = (join_runs(paragraph, '<g id="e">', "</g>") for paragraph in paragraphs)
    units = "".join(
        f"<trans-unit id='u{number}'><source>{source}</source></trans-unit>\n"
        for number, source in enumerate(sources)
    )
    return f"<xliff version='1.2'><file source-language='en'><body>\n{units}</body></file></xliff>\n"


def build_docx(paragraphs):
    """A minimal package, since python-docx's template is slow to parse."""
    run = '<w:r>{}<w:t xml:space="preserve">{}</w:t></w:r>'
    body = "".join(
        "<w:p>"
        + "".join(
            run.format("", "The plain style is the commonest one, even next to a long run, so ")
            + run.format("<w:rPr><w:i/></w:rPr>" * is_emphasized, text)
            + run.format("", " ")
            for text, is_emphasized in runs
        )
        + "</w:p>"
        for runs in paragraphs
    )
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr(
            "[Content_Types].xml",
            f'<Types xmlns="{NAMESPACE.OPC_CONTENT_TYPES}"><Override PartName="/word/document.xml" '
            f'ContentType="{CONTENT_TYPE.WML_DOCUMENT_MAIN}"/></Types>',
        )
        archive.writestr(
            "_rels/.rels",
            f'<Relationships xmlns="{NAMESPACE.OPC_RELATIONSHIPS}"><Relationship Id="r1" '
            f'Type="{RELATIONSHIP_TYPE.OFFICE_DOCUMENT}" Target="word/document.xml"/></Relationships>',
        )
        archive.writestr(
            "word/document.xml",
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            f'<w:document xmlns:w="{NAMESPACE.WML_MAIN}"><w:body>{body}</w:body></w:document>',
        )
    return saved.getvalue()


BUILDERS = {
    "text": lambda paragraphs: "\n\n".join(map(join_runs, paragraphs)) + "\n",
    "html": lambda paragraphs: "".join(
        f"<p >{join_runs(runs, '<em>', '</em>')}</p>\n" for runs in paragraphs
    ),
    "md": lambda paragraphs: "\n".join(f"{join_runs(runs, '[', '](/to)')}\n" for runs in paragraphs),
    "srt": lambda paragraphs: build_cues(paragraphs, "", ","),
    "vtt": lambda paragraphs: build_cues(paragraphs, "WEBVTT\n\n", "."),
    "po": lambda paragraphs: "\n".join(
        f'msgctxt "{"k" * number}"\nmsgid "{join_runs(runs, "<em>", "</em>")}"\nmsgstr ""\n'
        for number, runs in enumerate(paragraphs, 1)
    ),
    "xliff": build_xliff,
    "docx": build_docx,
}


def build_document(format, paragraphs):
    document = BUILDERS[format](paragraphs)
    return document if format == "docx" else document.encode()


def parse_markup(markup):
    """The text and the tag counts. It raises an error unless the tags nest."""
    root = etree.fromstring(f"<root>{markup}</root>")
    return " ".join(root.itertext()), Counter(element.tag for element in root.iter())


def read_document(format, data, is_translation):
    """The text and the markup of a document, read without Thyda's parsers."""
    if format == "docx":
        paragraphs = docx.Document(io.BytesIO(data)).paragraphs
        italic_count = sum(any(run.italic for run in paragraph.runs) for paragraph in paragraphs)
        return "\n".join(paragraph.text for paragraph in paragraphs), (len(paragraphs), italic_count)
    text = data.decode()
    if format == "text":
        return text, text.count("\n\n")
    if format == "po":
        entries = polib.pofile(text)
        return parse_markup(" ".join(entry.msgstr if is_translation else entry.msgid for entry in entries))
    if format == "xliff":
        tag = "target" if is_translation else "source"
        return parse_markup(" ".join(re.findall(f"<{tag}[^>]*>(.*?)</{tag}>", text)))
    if format in ("srt", "vtt"):
        timings = re.compile(r"^\d\n.* --> .*$", re.MULTILINE)
        content, tag_counts = parse_markup(timings.sub("", text))
        return content, (tag_counts, timings.findall(text))
    return parse_markup(MarkdownIt().render(text) if format == "md" else text)


@cache
def get_translator(respond, supports_placeholders):
    return fake_engines.create_translator(respond, supports_placeholders)


@pytest.mark.parametrize("format", BUILDERS)
@property_settings
@given(DOCUMENTS, st.booleans())
def test_adversarial_engine_changes_no_number_span_or_markup(format, paragraphs, supports_placeholders):
    source = build_document(format, paragraphs)
    translator = get_translator(fake_engines.corrupt_tokens, supports_placeholders)
    source_text, source_markup = read_document(format, source, is_translation=False)
    text, markup = read_document(format, translator.translate_document(source, format, "en"), True)
    assert Counter(TOKEN_PATTERN.findall(text)) == Counter(TOKEN_PATTERN.findall(source_text))
    assert markup == source_markup
    assert not INTERNAL_PATTERN.search(unescape(text))


def remove_targets(format, data):
    """`data` without its language attributes, its filled targets and the marks that come with them."""
    if format == "docx":
        archive = zipfile.ZipFile(io.BytesIO(data))
        return {
            name: re.sub(rb"<w:rPr><w:lang [^>]*></w:rPr>|<w:lang [^>]*>", b"", archive.read(name))
            for name in archive.namelist()
        }
    if format == "xliff":
        return re.sub(rb"""<target.*?</target>| target-language=["']is["']""", b"", data)
    if format == "po":
        header = rb'\A(\xef\xbb\xbf)?(?:#.*\n)*msgid ""\r?\n(?:.*\S.*\n)+\r?\n'
        return re.sub(rb'#, fuzzy\r?\n|msgstr .*\n(?:".*\n)*', b"", re.sub(header, rb"\1", data))
    return data


@pytest.mark.parametrize("format", BUILDERS)
@property_settings
@given(DOCUMENTS, st.booleans(), st.sampled_from([b"\n", b"\r\n"]), st.sampled_from([b"", b"\xef\xbb\xbf"]))
def test_copying_engine_returns_the_input_byte_for_byte(
    format, paragraphs, supports_placeholders, newline, bom
):
    source = build_document(format, paragraphs)
    if format != "docx":
        # Repeated spaces and decomposed letters are normalized in the model's input.
        source = bom + source.replace(b"\n", newline).replace(b"Now ", "Cafe\u0301  now ".encode())
    translator = get_translator(fake_engines.copy_source, supports_placeholders)
    translation = translator.translate_document(source, format, "en")
    assert remove_targets(format, translation) == remove_targets(format, source)
    if format in ("po", "xliff"):
        source, translation = (data.removeprefix(bom) for data in (source, translation))
        assert read_document(format, translation, True) == read_document(format, source, False)
