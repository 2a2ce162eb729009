"""JSON, Parquet, XML and gettext."""

import gzip
import json

import polars as pl
import polib
import pytest

from thyda.corpus.reading import read_batches, read_pairs, validate_source
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

EN_IS = ["en", "is"]
PAIRS = [("Good day", "Góðan dag"), ("Save the file", "Vista skrána")]
OBJECTS = [{"id": 7, "is": second, "EN": first} for first, second in PAIRS]

TMX = """<?xml version="1.0"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header/><body>
<tu><tuv xml:lang="IS-is"><seg>Góðan dag</seg></tuv><tuv xml:lang="en-GB"><seg>
    Good
    day
</seg></tuv></tu>
<tu><tuv lang="en"><note>x</note><seg>Save <bpt i="1">&lt;b></bpt>the <hi>file</hi><!-- y --></seg></tuv>
<tuv lang="da"><seg>Gem filen</seg></tuv><tuv lang="is"><seg>Vista skrána</seg></tuv></tu>
</body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="is" target-language="en-US"><body><group>
<trans-unit id="0" translate="no"><source>Thyda</source></trans-unit>
<trans-unit id="1"><source>Góðan dag Vista skrána</source>
<seg-source><mrk mtype="seg" mid="1">Góðan dag</mrk> <mrk mtype="seg" mid="2">Vista skrána</mrk></seg-source>
<target><mrk mtype="seg" mid="2">Save the <g id="1">file</g></mrk>
<mrk mtype="seg" mid="1">Good day</mrk></target>
<alt-trans><target>Hello</target></alt-trans></trans-unit></group></body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="is">
<file id="f"><unit id="u"><segment><source>Good day</source><target>Góðan dag</target></segment>
<ignorable><source> </source></ignorable>
<segment><source>Save <pc id="1">the file</pc></source><target>Vista skrána<ph id="2"/></target></segment>
</unit></file></xliff>"""
WMT = """<dataset id="test"><collection><doc id="a"><src lang="is"><p>
<seg id="1">Góðan dag</seg><seg id="2">Vista skrána</seg></p></src>
<hyp lang="en" system="x"><p><seg id="1">Good dog</seg></p></hyp>
<ref lang="en" translator="A"><p><seg id="1">Good day</seg><seg id="2">Save the file</seg></p></ref>
<ref lang="en" translator="B"><p><seg id="1">Hello</seg></p></ref></doc>
<doc id="b" testsuite="x"><src lang="is"><p><seg id="1">Próf</seg></p></src></doc></collection></dataset>"""
PO = """msgid ""
msgstr ""
"Language: is_IS\\n"
"Content-Type: text/plain; charset=UTF-8\\n"

msgid "Good "
"day"
msgstr "Góðan dag"

#, fuzzy
msgid "Bad day"
msgstr "Góðan dag"

msgid "Untranslated"
msgstr ""

msgid "translator-credits"
msgstr "Anna"

msgctxt "menu"
msgid "Save the file"
msgstr "Vista skrána"

#~ msgid "Old"
#~ msgstr "Gamalt"
"""


def format_jsonl(objects):
    return "".join(json.dumps(item) + "\n" for item in objects)


@pytest.fixture
def write_source(tmp_path):
    def write(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source.parse({"paths": tmp_path / name, **settings})

    return write


def read_rows(source, languages=EN_IS):
    return pl.concat(read_batches(source, languages)).rows()


FILES = {
    "flat.jsonl": format_jsonl(OBJECTS),
    "nested.json": format_jsonl({"translation": dict(zip(EN_IS, pair, strict=True))} for pair in PAIRS),
    "roles.jsonl": format_jsonl({"target": second, "source": first} for first, second in PAIRS),
    "lists.jsonl": format_jsonl(PAIRS),
    "array.json": json.dumps(OBJECTS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}, indent=1),
    "no-suffix": "\ufeff" + format_jsonl(OBJECTS),
    "memory.TMX": TMX,
    "utf-16.tmx": TMX.replace('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"),
    "memory.tmx.gz": gzip.compress(TMX.encode()),
    "memory.txt": TMX,
    "one.xlf": XLIFF_1,
    "two.xliff": XLIFF_2,
    "test.xml": WMT,
    "is.po": PO,
    "windows.po": "\ufeff" + PO.replace("\n", "\r\n"),
    "latin.po": PO.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "is.mo": polib.pofile(PO).to_binary(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_yields_the_same_pairs(write_source, name):
    source = write_source(name, FILES[name])
    assert read_pairs(source, EN_IS) == PAIRS
    if name != "lists.jsonl" and name != "roles.jsonl":  # These have no language labels.
        assert read_pairs(source, ["is", "en"]) == [pair[::-1] for pair in PAIRS]
        assert [row[1] for row in read_rows(source, ["is"])] == [pair[1] for pair in PAIRS]


def test_invalid_json_rows_are_marked(write_source):
    invalid = ['{"en": "cut', '{"en": "a", "is": null}', '{"en": "a", "is": "\\ud800"}', "[" * 100_000]
    actual = read_rows(write_source("a.jsonl", format_jsonl(OBJECTS) + "\n".join(invalid)))
    assert actual[2:] == [
        (3, invalid[0], "", "invalid JSON"),
        (4, invalid[1], "", "missing text"),
        (5, invalid[2], "", "not text"),
        (6, invalid[3], "", "invalid JSON"),
    ]


def test_each_json_text_is_a_document(write_source):
    source = write_source(
        "a.jsonl", format_jsonl([{"url": "x", "text": "Title\nIt rains. We stay."}, {"text": "Next."}])
    )
    assert [(row[1], row[3]) for row in read_rows(source, ["en"])] == [
        ("Title", 0),
        ("It rains.", 0),
        ("We stay.", 0),
        ("Next.", 1),
    ]


def test_parquet_with_nested_columns_and_nulls(tmp_path):
    path = tmp_path / "a[1].parquet"
    texts = [{"is": second, "en": first} for first, second in [*PAIRS, ("Alone", None)]]
    pl.DataFrame({"id": [1, 2, 3], "translation": texts}).write_parquet(path)
    assert read_rows(Source.parse(path)) == [
        (1, *PAIRS[0], None),
        (2, *PAIRS[1], None),
        (3, "Alone\t", "", "missing text"),
    ]


def test_unit_with_a_missing_language_is_marked(write_source):
    source = write_source("a.tmx", TMX.replace('<tuv lang="is">', '<tuv lang="fo">'))
    assert read_rows(source)[1] == (7, "Save the file\tGem filen\tVista skrána", "", "no is text")


def test_plurals_pair_with_matching_forms(write_source):
    text = 'msgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] "%d skrá"\nmsgstr[1] "%d skrár"\n'
    for source in write_source("a.po", text), write_source("a.mo", polib.pofile(text).to_binary()):
        assert read_pairs(source, EN_IS) == [("%d file", "%d skrá"), ("%d files", "%d skrár")]


def test_singular_index_follows_the_plural_rule(write_source):
    text = (
        'msgid ""\nmsgstr "Plural-Forms: nplurals=4; plural=n < 3 ? n : 3;\\n"\n\n'
        'msgid "%d dog"\nmsgid_plural "%d dogs"\n'
        'msgstr[0] "zero"\nmsgstr[1] "one"\nmsgstr[2] "two"\nmsgstr[3] "many"\n'
    )
    assert read_pairs(write_source("a.po", text), ["en", "cy"]) == [("%d dog", "one"), ("%d dogs", "many")]


def test_po_directory_yields_only_the_requested_language(write_source, tmp_path):
    write_source("is.po", PO)
    write_source("da.po", PO.replace("is_IS", "da"))
    write_source("LINGUAS", "da\nis\n")
    assert read_pairs(Source.parse(tmp_path), EN_IS) == PAIRS


def test_regional_catalogs_are_merged_with_a_notice(write_source, tmp_path, capsys):
    write_source("pt.po", 'msgid "File"\nmsgstr "Ficheiro"\n')
    write_source("pt_BR.po", 'msgid "File"\nmsgstr "Arquivo"\n')
    assert read_pairs(Source.parse(tmp_path), ["en", "pt"]) == [("File", "Ficheiro"), ("File", "Arquivo")]
    assert "pt and pt_BR are read as one language" in capsys.readouterr().err


def test_english_message_ids_are_rejected_for_other_languages(write_source):
    source = write_source(
        "a.po", PO.replace("Save the file", "They said that the weather would be good tomorrow")
    )
    with pytest.raises(ThydaError, match="translates from English, so it has no de text"):
        read_pairs(source, ["de", "is"])


def test_unexpected_language_logs_a_notice(write_source, capsys):
    source = write_source(
        "a.tsv", "They said that it would rain.\tAta thanë se nesër do të bjerë shi.\n" * 20
    )
    read_pairs(source, ["en", "sq"])
    assert not capsys.readouterr().err
    read_pairs(source, EN_IS)
    assert "the text read as is looks like sq; check --langs" in capsys.readouterr().err


def test_header_may_name_a_language_without_a_profile(write_source):
    source = write_source("a.csv", "Albanian,Note,English\nRuaje,A button,Save\n")
    assert read_pairs(source, ["en", "sq"]) == [("Save", "Ruaje")]


def test_tei_gigaword_layouts(write_source, tmp_path):
    tei = '<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><p>Leyfi</p></teiHeader><text><body>{}</body></text></TEI>'
    write_source("0-root.xml", '<teiCorpus xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/></teiCorpus>')
    write_source("1.xml", tei.format("<div><p>Það <hi>rignir</hi>. Við bíðum.</p></div>"))
    write_source(
        "2.xml", tei.format("<div><note>Forseti</note><u><seg>Herra forseti.</seg><seg>Takk.</seg></u></div>")
    )
    write_source(
        "3.xml", tei.format('<p><s><name><w>Anna</w></name>\n<w join="right">kom</w>\n<pc>.</pc></s></p>')
    )
    write_source("4.xml", tei.format("<div1><p><s><w>Já</w><c>,</c><w>takk</w><c>.</c></s></p></div1>"))
    assert [(row[1], row[3]) for row in read_rows(Source.parse(tmp_path), ["is"])] == [
        ("Það rignir.", 0),
        ("Við bíðum.", 0),
        ("Herra forseti.", 1),
        ("Takk.", 1),
        ("Anna kom.", 2),
        ("Já, takk.", 3),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tmx", TMX[:-40], "not well-formed"),
        ("a.tmx", "", "empty"),
        ("a.tmx", TMX.encode("latin-1"), "--encoding"),
        ("a.tmx", "<tmx>" + "<hi>" * 5000, "not well-formed"),
        ("a.tmx", TMX.replace("is", "fo").replace("IS", "fo"), "no readable row; line 3: no is text"),
        ("a.xml", "<html/>", "starts with <html>"),
        ("a.jsonl", "Good day\n", "not JSON"),
        ("a.json", '[{"en": "a"', "neither JSON"),
        ("a.parquet", "PAR1 and no more", "Parquet"),
        ("a.po", PO.replace("is_IS", "da"), "catalog for 'da'"),
        ("a.po", "Good day", "not a gettext catalog"),
        ("a.mo", FILES["is.mo"][:30], "not a compiled"),
        ("a.zip", "PK", "corrupt"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_malformed_files_are_rejected(write_source, name, content, message):
    with pytest.raises(ThydaError, match=message):
        validate_source(write_source(name, content), EN_IS)


def test_xml_external_entities_are_not_resolved(write_source, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    declared = f'<!DOCTYPE tmx [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    text = TMX.replace('<!DOCTYPE tmx SYSTEM "tmx14.dtd">', declared).replace("Góðan", "&other;")
    with pytest.raises(ThydaError, match="not well-formed"):
        read_pairs(write_source("a.tmx", text), EN_IS)
