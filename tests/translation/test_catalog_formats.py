"""PO and XLIFF files change only where a translation is filled in."""

import shutil
import subprocess

import fake_engines
import polib
import pytest
from lxml import etree

from thyda import ThydaError
from thyda.documents.formats.po import PoDocument
from thyda.documents.formats.xliff import XliffDocument
from thyda.text.codec import Direction

DIRECTION = Direction("en", "is")
HEADER = 'msgid ""\nmsgstr ""\n"Language: is\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
MACHINE_STATE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def render_uppercase(document, doubts=()):
    document.doubts = doubts
    blocks = [[run.upper() if isinstance(run, str) else run for run in block] for block in document.blocks]
    return document.to_bytes(blocks, DIRECTION)


def translate_document(text, format, respond=fake_engines.add_suffixes):
    translator = fake_engines.create_translator(respond, True)
    return translator.translate_document(text.encode(), format, "en").decode()


def wrap_version_1(units, attributes='source-language="en" target-language="is"'):
    return f'<xliff version="1.2"><file {attributes}><body>{units}</body></file></xliff>'


def wrap_version_2(segments):
    return f'<xliff version="2.1" srcLang="en" trgLang="is"><file><unit>{segments}</unit></file></xliff>'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_po_keeps_all_other_bytes(newline):
    kept = (
        f'\ufeff{HEADER}#:  a.c:1\r\nmsgid   "Beep\\a \\x1b[0m" "\\303\\251\u2028"\nmsgstr "P\\355p"\n\n\n'
        '#, fuzzy\n#~ msgid "Old"\n#~ msgstr ""\n\n#. hint\n'
    ).replace("\r\n", "\n" if newline == "\r\n" else "\r\n")
    source = f'{kept}#| msgid "Ring"\nmsgid "Ring\\a \\"it\\"\\033"\nmsgstr ""\n# end'
    expected = f'{kept}#, fuzzy\n#| msgid "Ring"\nmsgid "Ring\\a \\"it\\"\\033"\n'
    expected += 'msgstr "RING\\a \\"IT\\"\\033"\n# end'
    document = PoDocument.from_bytes(source.replace("\n", newline).encode())
    assert render_uppercase(document) == expected.replace("\n", newline).encode()


def test_po_keeps_its_charset_if_the_translation_fits():
    source = HEADER.replace("UTF-8", "ISO-8859-1") + 'msgid "a"\nmsgstr "á"\n\nmsgid "b"\nmsgstr ""\n'
    for translation, charset in (("þ", "ISO-8859-1"), ("„þ“", "UTF-8")):
        text = (
            PoDocument.from_bytes(source.encode("latin-1"))
            .to_bytes([[translation]], DIRECTION)
            .decode(charset)
        )
        assert f"charset={charset}" in text
        assert [entry.msgstr for entry in polib.pofile(text, encoding="utf-8")] == ["á", translation]


def test_po_flags_doubtful_entries_and_counts_partial_ones():
    document = PoDocument(
        f'{HEADER}msgid "a"\nmsgstr ""\n\n#, c-format\nmsgid "b"\nmsgstr ""\n\n'
        'msgid "c"\nmsgid_plural "d"\nmsgstr[0] "e"\nmsgstr[1] ""\n'
    )
    first, second, _ = polib.pofile(render_uppercase(document, [(), ("too short",)]).decode())
    assert (first.flags, second.flags) == (["fuzzy"], ["fuzzy", "thyda-doubtful", "c-format"])
    assert second.tcomment == "thyda-doubtful: too short"
    assert (document.block_lines, document.untranslated.total()) == ([6, 10], 1)


PLURAL_ENTRIES = "".join(
    f'#, {flag}\nmsgid "{singular}"\nmsgid_plural "{plural}"\nmsgstr[0] ""\nmsgstr[1] ""\n\n'
    for flag, singular, plural in [
        ("c-format", "One goat in %2$s\\n", "%1$d goats in %2$s\\n"),
        ("python-format", "Yesterday", "%(days)d days ago"),
        ("python-brace-format", "Sold a lamb", "Sold {count} lambs"),
        ("c-format", "%d%% of a ewe", "%d%% of the ewes"),
    ]
)


def test_po_singular_shows_the_count_if_it_also_serves_21():
    catalog = polib.pofile(translate_document(PLURAL_ENTRIES, "po"))
    assert [entry.msgstr_plural[0] for entry in catalog] == [
        "%1$d goatur inur %2$s\n",
        "%(days)d daysur agour",
        "Soldur {count} lambur",
        "%d%% ofur a eweur",
    ]


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
@pytest.mark.parametrize("respond", [fake_engines.copy_source, fake_engines.scramble_words])
@pytest.mark.parametrize(
    "header", ["", HEADER, 'msgid ""\nmsgstr "Content-Type: text/plain; charset=CHARSET"\n\n']
)
def test_po_passes_msgfmt(tmp_path, header, respond):
    (tmp_path / "is.po").write_bytes(translate_document(header + PLURAL_ENTRIES, "po", respond).encode())
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", "is.po"], cwd=tmp_path, check=True)


def test_po_entry_that_msgfmt_would_reject_is_left_empty():
    source = f'{HEADER}msgid "oar\\n"\nmsgid_plural "oars"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    document = PoDocument(source)
    assert b"OAR" not in render_uppercase(document)
    assert document.untranslated.total() == 1


def test_catalog_underscore_is_an_accelerator_unless_it_is_in_an_identifier():
    source = "".join(f'msgid "{text}"\nmsgstr ""\n' for text in ("Pr_int", "Show _all", "Set page_size"))
    catalog = polib.pofile(translate_document(source, "po"))
    assert [entry.msgstr for entry in catalog] == ["Pr_intur", "Showur _allur", "Setur page_size"]


@pytest.mark.parametrize(
    "text",
    [
        '\nmsgid "a',
        '\nmsgstr ""',
        '\nmsgid "\\0" msgstr ""',
        '\nmsgid "a"',
        'msgid\nmsgstr ""',
        '\nmsgid "\\q"\nmsgstr ""',
    ],
)
def test_po_syntax_error_names_its_line(text):
    with pytest.raises(ThydaError, match="not a gettext catalog: line 2"):
        PoDocument(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_xliff_keeps_all_other_bytes(encoding):
    template = (
        f"<?xml version='1.0' encoding='{encoding}'?>\r\n<!DOCTYPE x:xliff [<!ENTITY app 'Ýr'>]>\n"
        "<x:xliff xmlns:x='urn:x'  version = '1.2'><x:file target-language='is'><!-- é --><x:body>"
        "<x:trans-unit id='>'><x:source>é&#233;</x:source><x:target><![CDATA[<]]></x:target></x:trans-unit >"
        "<x:trans-unit>\n <x:source>a &app; <x:x id='1' /><![CDATA[ <b]]></x:source>{}</x:trans-unit>"
        "</x:body></x:file></x:xliff>\n\n"
    )
    target = f"\n <x:target {MACHINE_STATE}>A &app; <x:x id='1' /> &lt;B</x:target>"
    document = XliffDocument.from_bytes(template.format("").encode(encoding))
    assert render_uppercase(document) == template.format(target).encode(encoding)


@pytest.mark.parametrize(
    ("target", "is_filled", "untranslated_count"),
    [
        ("<target/>", True, 0),
        ('<target state="new">tide</target>', True, 0),
        ('<target state="needs-translation"> </target>', True, 0),
        ('<target state="translated">tide</target>', False, 0),
        ('<target state="new">flóð</target>', False, 1),
        ('<target state="final"/>', False, 1),
        ("<target>tide</target>", False, 1),
    ],
)
def test_xliff_state_decides_what_is_filled(target, is_filled, untranslated_count):
    source = wrap_version_1(f"<trans-unit><source>tide</source>{target}</trans-unit>")
    document = XliffDocument(source)
    expected = source.replace(target, f"<target {MACHINE_STATE}>TIDE</target>") if is_filled else source
    assert render_uppercase(document).decode() == expected
    assert document.untranslated.total() == untranslated_count


def test_xliff_fills_only_the_empty_segments():
    first, second = '<mrk mtype="seg" mid="1">', '<mrk mtype="seg" mid="2">'
    segments = f"{first}a</mrk> {second}b</mrk>"
    unit = f"<trans-unit><source>a b</source><seg-source>{segments}</seg-source>{{}}</trans-unit>"
    for target, first_text in (("", "A"), (f"<target>{first}c</mrk> {second[:-1]}/></target>", "c")):
        result = render_uppercase(XliffDocument(wrap_version_1(unit.format(target)))).decode()
        filled = f"<target {MACHINE_STATE}>{first}{first_text}</mrk> {second}B</mrk></target>"
        assert result == wrap_version_1(unit.format(filled))


def test_xliff_marks_machine_output_and_doubts():
    segments = (
        '<segment state="initial"><source>a</source><target>a</target></segment>'
        "<segment><source>b</source></segment>"
        '<segment state="translated"><source>c</source><target>d</target></segment>'
    )
    root = etree.fromstring(render_uppercase(XliffDocument(wrap_version_2(segments)), [(), ("too short",)]))
    assert [(segment.get("subState"), segment.findtext("target")) for segment in root.iter("segment")] == [
        ("thyda:machine-translation", "A"),
        ("thyda:doubtful", "B"),
        (None, "d"),
    ]
    document = XliffDocument(wrap_version_1("<trans-unit><source>a</source></trans-unit>"))
    assert b'</target><note from="thyda">doubtful: too short</note>' in render_uppercase(
        document, [["too short"]]
    )


def test_xliff_markers_enclose_their_text_and_wrapped_lines_are_one_sentence():
    content = (
        'Row <sc id="1"/>{}<ec startRef="1"/> to\n   <sm id="2" translate="no"/>Red Bay<em startRef="2"/> now'
    )
    result = translate_document(
        wrap_version_2(f"<segment><source>{content.format('home')}</source></segment>"), "xliff"
    )
    expected = (
        content.format("homeur").replace("Row", "Rowur").replace(" to", " tour").replace("now", "nowur")
    )
    assert f"<target>{expected}</target>" in result


def test_xliff_source_language_is_checked():
    source = wrap_version_1("<trans-unit><source>Hat</source></trans-unit>", 'source-language="de-AT"')
    assert XliffDocument(source).source_language == "de-AT"
    with pytest.raises(ThydaError):
        translate_document(source, "xliff")


@pytest.mark.parametrize(("content", "message"), [("<g>" * 300, "nests over"), ("<x/>" * 2000, "XML nodes")])
def test_xliff_past_the_limits_is_rejected(monkeypatch, content, message):
    monkeypatch.setattr("thyda.documents.xml_spans.MAX_NODE_COUNT", 1000)
    with pytest.raises(ThydaError, match=message):
        XliffDocument(wrap_version_1(content))
