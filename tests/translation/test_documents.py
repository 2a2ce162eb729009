"""Each format preserves its structure. The fake engine appends -ur to every word."""

import gettext
import io
import zipfile

import docx
import fake_engines
import polib
import pytest
import toy_corpus
from babel.messages.plurals import PLURALS
from docx.oxml import parse_xml
from lxml import etree
from markdown_it import MarkdownIt

from thyda import ThydaError
from thyda.documents.formats.po import PoDocument
from thyda.documents.plurals import get_plural_forms_header, parse_plural_forms
from thyda.text.codec import Direction


@pytest.fixture(params=[False, True], ids=["projected", "special tokens"])
def translator(request):
    return fake_engines.create_translator(fake_engines.add_suffixes, request.param)


def translate_document(translator, text, format):
    return translator.translate_document(text.encode(), format, "en").decode()


def test_wrapped_text_is_unwrapped_for_translation_and_rewrapped(translator):
    text = "  The fishermen went down to the old harbour and\n  put to sea before the storm came."
    text += "\n\nmilk\nbread\n"
    assert translator.translate(text, "en") == fake_engines.add_suffixes(text, None)
    assert " ".join(text.split()[:-2]) in translator.engine.received_texts


def test_list_of_long_lines_is_not_unwrapped(translator):
    lines = ["wake me up at nine in the morning on friday", "set an alarm for two hours from right now"]
    translator.translate("\n".join(lines), "en")
    assert sorted(translator.engine.received_texts) == sorted(lines)


def test_html_changes_only_in_its_text(translator):
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{Tom} &amp; {Jerry}</title>\n'
        "<style>p > b {{ color: red }}</style><script>if (a<b) go('now')</script></head>\n"
        "<body><P CLASS=x>{Read} <a href='/a?b=1&amp;c'>{the} <b>{long}</b> {story}</a>\n"
        "   {before} <code>run it</code> "
        '{today}.<br>{Next} &lt;3</P><!-- a note --><img src="a.png" alt="{Red} &quot;5">\n'
        '<pre>keep  this</pre><ul><li>{One}<li><span translate="no">Blue Bird</span> {flies}</ul>'
        "</body></html>"
    )
    words = ["Tom", "Jerry", "Read", "the", "long", "story", "before", "today", "Next", "Red", "One", "flies"]
    result = translate_document(translator, page.format(**{word: word for word in words}), "html")
    expected = page.format(**{word: f"{word}ur" for word in words}).replace('"en"', '"is"')
    assert result == expected.replace("&quot;", "„")
    assert any(
        all(word in received for word in ("Read", "story", "today"))
        for received in translator.engine.received_texts
    )


def test_tags_are_projected_when_word_order_changes():
    outputs = {"The red house is old.": "Húsið rauða er gamalt.", "red": "rauður", "house": "hús"}
    translator = fake_engines.create_translator(lambda text, _: outputs[text])
    result = translator.translate("The <b>red</b> <i>house</i> is old.", "en", format="html")
    assert result == "<i>Húsið</i> <b>rauða</b> er gamalt."


def test_model_output_is_escaped():
    translator = fake_engines.create_translator(lambda *_: "17. júní e*r* [hér] & þar")
    assert (
        translator.translate("<p>On June 17 here</p>", "en", format="html")
        == "<p>17. júní e*r* [hér] &amp; þar</p>"
    )
    markdown = translator.translate("On June 17 here", "en", format="md")
    assert MarkdownIt().render(markdown) == "<p>17. júní e*r* [hér] &amp; þar</p>\n"


def test_html_without_a_declared_encoding_stays_ascii():
    translator = fake_engines.create_translator(lambda *_: "Þú")
    assert translator.translate_document(b"<p>You</p>", "html", "en") == b"<p>&#222;&#250;</p>"


MARKDOWN = """---
title: Keep this
---
# Big^ *news*^

> Some^ **bold^ words**^ and^ a [short^ link^](https://example.org/a_b "Title") with^ `co de`
> go^ on^ here^.

- [ ] First^ item^[^1]
  1. Inner^ ![small^ picture^](a.png) and^ [named^][ref] <https://example.org>

```sh
echo keep
```

    indented code

| Name^ | Size^ |
|------|--:|
| Cat^ \\| dog^ | 3 |

<div align="center">Raw^ text^</div>

[ref]: https://example.org/ref
""".replace("*^", "^*").replace("*^*", "^**")


def test_markdown_changes_only_in_its_text(translator):
    source, expected = (
        MARKDOWN.replace("[^", "[@").replace("^", end).replace("[@", "[^") for end in ("", "ur")
    )
    assert translate_document(translator, source, "md") == expected


def test_subtitles_keep_their_timings_and_sentences_span_cues(translator):
    srt = (
        "\ufeff1\r\n00:00:01,000 --> 00:00:02,500\r\nWe went down to\r\n\r\n"
        "2\r\n00:00:03,000 --> 00:00:04,000\r\nthe old harbour.\r\n\r\n"
        "3\r\n00:00:05,000 --> 00:00:06,000\r\n- <i>Where</i>?\r\n- There.\r\n"
    )
    assert translate_document(translator, srt, "srt") == fake_engines.add_suffixes(srt, None)
    assert "We went down to the old harbour." in translator.engine.received_texts
    header = "WEBVTT\n\nNOTE keep this\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v Anna>"
    assert translate_document(translator, f"{header}Tom &amp; me\n", "vtt") == f"{header}Tomur &amp; meur\n"


def test_no_cue_is_left_empty():
    srt = "1\n00:01,000 --> 00:02,000\nOh well,\n\n2\n00:03,000 --> 00:04,000\nall\nright\n"
    result = translate_document(fake_engines.create_translator(lambda *_: "Jæja"), srt, "srt")
    assert [cue.split("\n")[2] for cue in result.split("\n\n")] == ["Jæja", "…"]


def test_only_untranslated_catalog_entries_are_filled(translator):
    template = (
        'msgid ""\nmsgstr ""\n"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"\n\n'
        '#: main.c:1\n#, c-format\nmsgctxt "menu"\nmsgid "Open %s\\n"\nmsgstr ""\n\n'
        'msgid "Close"\nmsgstr "Loka"\n\n'
        'msgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    )
    catalog = polib.pofile(translate_document(translator, template, "po"))
    open_entry, close_entry, plural_entry = catalog
    assert (open_entry.msgstr, open_entry.msgctxt, sorted(open_entry.flags)) == (
        "Openur %s\n",
        "menu",
        ["c-format", "fuzzy"],
    )
    assert (close_entry.msgstr, close_entry.fuzzy) == ("Loka", False)
    assert plural_entry.msgstr_plural == {0: "%d fileur", 1: "%d filesur"}
    assert catalog.metadata["Language"] == "is"
    assert catalog.metadata["Plural-Forms"] == "nplurals=2; plural=(n % 10 != 1 || n % 100 == 11);"


@pytest.mark.parametrize(
    ("flag", "expected"), [("python-format", ""), ("python-brace-format", "%s %"), ("no-c-format", "%s %")]
)
def test_translation_that_breaks_its_format_string_is_omitted(flag, expected):
    catalog = PoDocument(f'#, {flag}\nmsgid "%s per cent"\nmsgstr ""\n')
    assert polib.pofile(catalog.to_text([["%s %"]], Direction("en", "sq")))[0].msgstr == expected


def fill_plural_forms(target, rule="nplurals=INTEGER; plural=EXPRESSION;"):
    catalog = PoDocument(
        f'msgid ""\nmsgstr "Plural-Forms: {rule}\\n"\n\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\n'
    )
    (entry,) = polib.pofile(catalog.to_text([["1"], ["n"]], Direction("en", target)))
    return "".join(entry.msgstr_plural.values())


@pytest.mark.parametrize(("target", "forms"), [("sq", "1n"), ("pl", "1nn"), ("ja", "n"), ("ar", "n1nnnn")])
def test_plural_forms_follow_the_target_language(target, forms):
    assert fill_plural_forms(target) == forms


def test_unknown_plural_rule_requires_a_header():
    with pytest.raises(ThydaError, match="copy the Plural-Forms header"):
        fill_plural_forms("tet")
    assert fill_plural_forms("tet", "nplurals=1; plural=0;") == "n"


def test_every_plural_rule_reaches_each_of_its_forms():
    counts = [*range(200), 10**6]
    for header in set(map(get_plural_forms_header, PLURALS)):
        select_form = gettext.c2py(header.partition(" plural=")[2].rstrip(";"))
        assert set(map(select_form, counts)) == set(range(parse_plural_forms(header).form_count))


def test_xliff_targets_keep_the_inline_codes_of_their_sources(translator):
    version_1 = (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"><body>'
        '<trans-unit id="1"><source>Press <g id="1">the button</g> <x id="2"/> now</source></trans-unit>'
        '<trans-unit id="2" translate="no"><source>Brand</source></trans-unit>'
        '<trans-unit id="3"><source>Close</source><target>Loka</target></trans-unit></body></file></xliff>'
    )
    result = translate_document(translator, version_1, "xliff")
    assert '">Pressur <g id="1">theur buttonur</g> <x id="2"/> nowur</target>' in result
    assert (result.count("<target"), "Loka" in result, 'target-language="is"' in result) == (2, True, True)
    version_2 = (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">'
        '<file id="f"><unit id="1">'
        '<segment><source>Say <pc id="1">yes</pc></source></segment></unit></file></xliff>'
    )
    assert '<target>Sayur <pc id="1">yesur</pc></target>' in translate_document(translator, version_2, "xlf")


def test_docx_keeps_its_formatting_links_and_tables(translator):
    document = docx.Document()
    document.add_heading("Annual report", 1)
    paragraph = document.add_paragraph("The fisher")
    paragraph.add_run("men sold ")
    paragraph.add_run("fresh cod").bold = True
    paragraph.add_run(" at ")
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    paragraph._p.append(
        parse_xml(f'<w:hyperlink {namespace} w:anchor="a"><w:r><w:t>market</w:t></w:r></w:hyperlink>')
    )
    paragraph.add_run(".\tPage")
    document.add_table(1, 1).cell(0, 0).text = "Total"
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.save(saved := io.BytesIO())

    data = translator.translate_document(saved.getvalue(), "docx", "en")
    result = docx.Document(io.BytesIO(data))
    heading, paragraph = result.paragraphs
    assert (heading.text, heading.style.name) == ("Annualur reportur", "Heading 1")
    assert paragraph.text == "Theur fishermenur soldur freshur codur atur marketur.\tPageur"
    assert [run.text for run in paragraph.runs if run.bold] == ["freshur codur"]
    assert [link.text for link in paragraph.hyperlinks] == ["marketur"]
    assert result.tables[0].cell(0, 0).text == "Totalur"
    assert result.sections[0].header.paragraphs[0].text == "Draftur"
    styles = (
        zipfile.ZipFile(io.BytesIO(archive)).read("word/styles.xml") for archive in (data, saved.getvalue())
    )
    assert next(styles) == next(styles).replace(b'w:val="en-US"', b'w:val="is-IS"')


@pytest.mark.parametrize(
    "respond", [fake_engines.drop_non_words, fake_engines.scramble_words, fake_engines.return_empty]
)
def test_markup_is_well_formed_for_any_model_output(respond):
    text = "<p>One <b>two <i>three. Four</i> five</b> six <a href='x'>seven</a> <img/> eight. <u></u>Nine</p>"
    result = etree.fromstring(
        fake_engines.create_translator(respond, True).translate(text, "en", format="html")
    )
    assert sorted(element.tag for element in result.iter()) == ["a", "b", "i", "img", "p", "u"]


def test_oversized_uncompressed_document_is_rejected(translator, monkeypatch):
    monkeypatch.setattr("thyda.documents.base.MAX_DOCUMENT_BYTES", 2**20)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2**21)
    with pytest.raises(ThydaError, match="uncompressed, over the limit of 1 MB"):
        translator.translate_document(packed.getvalue(), "docx", "en")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.docx", "not a .docx"),
        ("a.xlf", "well-formed"),
        ("a.srt", "no cue"),
        ("a.po", "gettext"),
        ("a.pdf", ".pdf"),
    ],
)
def test_invalid_document_is_reported_and_keeps_the_existing_output(tmp_path, name, message):
    (tmp_path / name).write_text("Just words\n")
    (tmp_path / "out").write_text("earlier")
    arguments = ["translate", "--model", fake_engines.TINY_MODEL_DIRECTORY, "-i", name, "-o", "out"]
    assert message in toy_corpus.run_thyda(*arguments, cwd=tmp_path, expect_success=False).stderr
    assert (tmp_path / "out").read_text() == "earlier"
