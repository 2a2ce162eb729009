"""List markers, hyphenation, cues and dialogue, and the round trip of both formats."""

import codecs
import re
from contextlib import suppress

import fake_engines
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda.documents.registry import get_document_class
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.translation.report import TranslationReport

TIMING = "00:00:01.000 --> 00:00:02.000"
FRAGMENTS = [
    *("WEBVTT\n\n", f"{TIMING}\n", f"\n\n7\n{TIMING}\n", "NOTE ", "-->", "\n", "\n", "\r\n", "\r", " ", "\t"),
    *("<i>", "</i>", "<v A>", "{\\an8}", "&amp;", "&nbsp;", "&#10;", "<", "- ", "ii. ", "(b) ", "2. ", "². "),
    *("the old harbour", "Boat", "har-\nbour", "well-\nknown", ".", "♪", "\u00ad\n", "\u2028", "þú"),
]
generated_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
quick_settings = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.fixture
def translator():
    return fake_engines.create_translator(fake_engines.add_suffixes)


@pytest.mark.parametrize(
    "marker", ["iv. ", "XII. ", "(ix) ", "B. ", "b. ", "C) ", "3. ", "2.10. ", "  - [x] ", "[7]\t", "þ) "]
)
def test_list_marker_is_not_translated(translator, marker):
    assert translator.translate(f"{marker}Wash up\n", "en") == f"{marker}Washur upur\n"
    assert list(translator.translate_lines([f"{marker}Wash up"], "en")) == [f"{marker}Washur upur"]
    assert set(translator.engine.received_texts) == {"Wash up"}


def test_ordinal_is_not_a_list_marker(translator):
    translator.translate("17. júní er frídagur.", "is")
    assert translator.engine.received_texts[0].endswith(" júní er frídagur.")


def test_list_item_does_not_continue_a_full_line(translator):
    items = ["pay the rent on the first day of every month", "keep the stairs and the hallway clean."]
    translator.translate(f"vii. {items[0]}\nviii. {items[1]}\n", "en")
    assert sorted(translator.engine.received_texts) == sorted(items)


@pytest.mark.parametrize(
    ("language", "divided", "expected"),
    [
        ("en", "com-\nmittee", "committee"),
        ("en", "COM-\r\n  MITTEE", "COMMITTEE"),
        ("en", "com\u00ad\nmittee", "committee"),
        ("en", "well-\nknown", "well-known"),
        ("en", "coffee-\ncoloured", "coffee-coloured"),
        ("en", "anti-\nAmerican", "anti-American"),
        ("en", "pre-\nand post-war", "pre- and post-war"),
        ("is", "ríkis-\nstjórnin", "ríkisstjórnin"),
        ("is", "hjólbarða-\nverkstæðiseigandi", "hjólbarðaverkstæðiseigandi"),
        ("is", "inn-\nog útflutningur", "inn- og útflutningur"),
    ],
)
def test_word_divided_between_lines_is_rejoined(language, divided, expected):
    translator = fake_engines.create_translator(fake_engines.copy_source)
    sentence = "Nobody in the village had ever heard of the {} before that day."
    text = sentence.format(divided)
    assert translator.translate(text, language) == text
    assert translator.engine.received_texts == [sentence.format(expected)]


@pytest.mark.parametrize(
    "template",
    [
        "WEBVTT\n\n{0}\n \n{1}\n\n{0} line:0\n{1}\n",
        "WEBVTT\n\n{0}\n{1}\n{0}\n{1}",
        "WEBVTT title\r\nKind: x\n\nSTYLE\n::cue\n\nNOTE a\nnote\n\nintro\n{0}\r{1}\r\n\nend\n{0}\n{1}",
        "1\n{0}\n{1}\n2\n{0}\n\n{1}\n\n{1}\n",
    ],
)
def test_every_cue_is_translated_and_nothing_else(translator, template):
    (result,) = translator.translate_texts([template.format(TIMING, "Go away.")], "en", format="vtt")
    assert result.text == template.format(TIMING, "Gour awayur.")
    assert not result.report.untranslated


def test_text_outside_cues_is_counted(translator):
    (result,) = translator.translate_texts([f"WEBVTT\n\n{TIMING}\nGo.\n\nStray text\n"], "en", format="vtt")
    assert result.report.untranslated == {"lines outside any cue": 1}


@pytest.mark.parametrize(
    "template",
    [
        "<i>- {}</i>\n<i>- {}</i>",
        "-{}\n-{}",
        "{{\\an8}}– {}\n<font color=red>– {}</font>",
        "<v Ari>{}</v>\n<v Eva>{}</v>",
        "&gt;&gt; {}\n&gt;&gt; {}",
    ],
)
def test_dialogue_lines_are_translated_separately(translator, template):
    template = f"WEBVTT\n\n{TIMING}\n{template}\n"
    result = translator.translate(template.format("Are you late", "not yet"), "en", format="vtt")
    assert result == template.format("Areur youur lateur", "notur yetur")
    assert sorted(translator.engine.received_texts) == ["Are you late", "not yet"]


def test_sentence_continues_across_italic_lines(translator):
    result = translator.translate(
        f"1\n{TIMING}\n<i>We went to</i>\n<i>the harbour.</i>\n", "en", format="srt"
    )
    assert re.fullmatch(r"(<i>[^<>]+</i>\n){2}", result.partition(f"{TIMING}\n")[2])
    assert translator.engine.received_texts == ["We went to the harbour."]


@pytest.mark.parametrize(
    ("format", "text", "line"),
    [
        ("text", "Fine.\n\nThe com-\nmittee.\nFine.\nThe crowd left.\n", 6),
        ("text", "Nobody in the village had ever heard of it\nbefore that day. The crowd left.\n", 2),
        ("srt", f"1\n{TIMING}\nWe went\n\n2\n{TIMING}\nhome. The crowd left.\n", 7),
    ],
)
def test_doubtful_sentence_is_located(format, text, line):
    translator = fake_engines.create_translator(lambda text, _: "klapp " * 40 if "crowd" in text else text)
    reports = [translator.translate_texts([text], "en", format=format)[0].report]
    if format == "text":
        reports.append(TranslationReport())
        list(translator.translate_stream(text.splitlines(True), "en", report=reports[1]))
    for report in reports:
        assert [(item.line, item.source) for item in report.doubtful_sentences] == [(line, "The crowd left.")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["in.txt", "in.srt"])
def test_byte_order_mark_and_its_encoding_are_kept(translator, tmp_path, name, encoding):
    template = f"\ufeff1\r\n{TIMING}\n{{}}\r\n"
    (tmp_path / name).write_bytes(template.format("Þú").encode(encoding))
    translator.translate_file(tmp_path / name, tmp_path / "out", "is")
    assert (tmp_path / "out").read_bytes() == template.format("Þúur").encode(encoding)


@quick_settings
@given(generated_texts, st.sampled_from(["text", "srt"]), st.sampled_from([b"", codecs.BOM_UTF8]))
def test_unchanged_blocks_render_the_input(text, format, bom):
    data = bom + text.encode()
    with suppress(ThydaError):
        document = get_document_class(format).from_bytes(data)
        assert document.to_bytes([list(block) for block in document.blocks], Direction("en", "is")) == data


@quick_settings
@given(generated_texts, st.sampled_from([fake_engines.scramble_words, fake_engines.return_empty]))
def test_cues_survive_any_model_output(text, respond):
    text = f"WEBVTT\n\n{TIMING}\n{text}"
    result = fake_engines.create_translator(respond).translate(text, "en", format="vtt")
    assert re.findall(r"[^\r\n]*-->[^\r\n]*", result) == re.findall(r"[^\r\n]*-->[^\r\n]*", text)
