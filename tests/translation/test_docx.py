"""Fields, content controls, the proofing language and the limits of Word documents."""

import io
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import fake_engines
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from thyda.documents.formats.docx import DocxDocument
from thyda.documents.formats.docx_metadata import CORE_PROPERTIES_STORE
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.translation.report import TranslationReport

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
BEGIN, SEPARATE, END = (
    f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
)
quick_settings = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def build_run(text, properties=""):
    return f"<w:r>{properties}<w:t>{text}</w:t></w:r>"


def build_field(instruction, result):
    return f"{BEGIN}<w:r><w:instrText>{instruction}</w:instrText></w:r>{SEPARATE}{result}{END}"


def build_control(properties, content):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def build_docx(body, parts=(), compression=zipfile.ZIP_DEFLATED):
    main_part = f'<w:document xmlns:w="{NAMESPACE}"><w:body>{body}</w:body></w:document>'
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, text in {"word/document.xml": main_part, **dict(parts)}.items():
            archive.writestr(zipfile.ZipInfo(name), text, compression)
    return stream.getvalue()


def select_nodes(data, xpath, part="word/document.xml"):
    root = etree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read(part))
    return root.xpath(xpath, namespaces={"w": NAMESPACE})


def extract_outline(data):
    """The text, with each field as {instruction|result}."""
    symbols = {"begin": "{", "separate": "|", "end": "}"}
    nodes = select_nodes(data, "//w:t/text() | //w:instrText/text() | //@w:fldCharType")
    return "".join(symbols.get(node, node) for node in nodes)


@pytest.fixture
def translator():
    return fake_engines.create_translator(fake_engines.add_suffixes, True)


@pytest.mark.parametrize(
    ("field", "expected", "untranslated_count"),
    [
        (build_field("REF a", build_run("the annex")), "{REF a|theur annexur}", 0),
        (build_field("PAGEREF a", build_run("12")), "{PAGEREF a|12}", 0),
        (build_field("MERGEFIELD Town", build_run("Town")), "{MERGEFIELD Town|Town}", 1),
        (
            build_field("HYPERLINK a", build_run("page ") + build_field("PAGEREF a", build_run("3"))),
            "{HYPERLINK a|pageur {PAGEREF a|3}}",
            0,
        ),
        (f'<w:fldSimple w:instr="REF a">{build_run("the annex")}</w:fldSimple>', "theur annexur", 0),
        (f'<w:fldSimple w:instr="AUTHOR">{build_run("Rose Hill")}</w:fldSimple>', "Rose Hill", 1),
        (build_control("<w:date/>", build_run("May")), "May", 1),
    ],
)
def test_field_does_not_split_its_sentence(translator, field, expected, untranslated_count):
    data = build_docx(f"<w:p>{build_run('Look at ')}{field}{build_run(' before noon.')}</w:p>")
    result = translator.translate_document(data, "docx", "en", report=(report := TranslationReport()))
    assert extract_outline(result) == f"Lookur atur {expected} beforeur noonur."
    assert "Look" in translator.engine.received_texts[0]
    assert "noon" in translator.engine.received_texts[0]
    assert report.untranslated.total() == untranslated_count


def test_field_may_span_paragraphs(translator):
    field = build_field("TOC", f"{build_run('Aims')}</w:p><w:p>{build_run('Costs')}")
    result = translator.translate_document(build_docx(f"<w:p>{field}</w:p>"), "docx", "en")
    assert extract_outline(result) == "{TOC|AimsurCostsur}"


def test_bound_control_keeps_its_translation(translator):
    binding = '<w:dataBinding w:xpath="{}" w:storeItemID="{}"/>'.format
    controls = [
        (binding("/a:coreProperties[1]/b:subject[1]", CORE_PROPERTIES_STORE), "Fish"),
        (binding("/a:coreProperties[1]/b:creator[1]", CORE_PROPERTIES_STORE), "Rose Hill"),
        (binding("/order/note", "{1}"), "Urgent"),
    ]
    body = "".join(build_control(xml, f"<w:p>{build_run(text)}</w:p>") for xml, text in controls)
    parts = {
        "docProps/core.xml": '<core xmlns="x"><subject>Fish</subject><creator>Rose Hill</creator></core>'
    }
    result = translator.translate_document(build_docx(body, parts), "docx", "en")
    assert select_nodes(result, "//w:t/text()") == ["Fishur", "Rose Hill", "Urgentur"]
    assert select_nodes(result, "//text()", "docProps/core.xml") == ["Fishur", "Rose Hill"]
    assert select_nodes(result, "//@w:storeItemID") == [CORE_PROPERTIES_STORE] * 2


@pytest.mark.parametrize(
    "defaults",
    [
        "",
        '<w:docDefaults><w:rPrDefault><w:rPr><w:lang w:val="en-GB"/></w:rPr></w:rPrDefault></w:docDefaults>',
    ],
)
def test_proofing_language_is_the_target(translator, defaults):
    properties = '<w:rPr><w:lang w:val="en-US"/></w:rPr>'
    styles = f'<w:styles xmlns:w="{NAMESPACE}">{defaults}<w:style>{properties}</w:style></w:styles>'
    data = build_docx(f"<w:p>{build_run('Fish', properties)}</w:p>", {"word/styles.xml": styles})
    result = translator.translate_document(data, "docx", "en")
    assert select_nodes(result, "//w:lang/@w:val") == ["is-IS"]
    assert select_nodes(result, "//w:lang/@w:val", "word/styles.xml") == ["is-IS"] * 2
    assert select_nodes(result, "*[1]/w:rPrDefault/w:rPr/w:lang", "word/styles.xml")


def test_runs_get_the_language_without_a_styles_part(translator):
    result = translator.translate_document(build_docx(f"<w:p>{build_run('Fish')}</w:p>"), "docx", "en")
    assert select_nodes(result, "//w:r/*[1]/w:lang/@w:val") == ["is-IS"]


def test_unchanged_document_is_returned_byte_for_byte():
    properties = '<w:rPr><w:lang w:val="is-IS"/></w:rPr>'
    data = build_docx(f"<w:p>{build_run('Fi', properties)}<w:proofErr/>{build_run('sh', properties)}</w:p>")
    assert (
        fake_engines.create_translator(fake_engines.copy_source).translate_document(data, "docx", "en")
        == data
    )


def build_understated_docx():
    data = bytearray(build_docx(" " * 30_000_000))
    struct.pack_into("<I", data, data.rfind(b"PK\1\2") + 24, 64)
    return bytes(data)


@pytest.mark.parametrize(
    ("build_data", "message"),
    [
        (build_understated_docx, "corrupt"),
        (lambda: build_docx("<w:p/>" * 4_000_000), "2,000,000 XML tags and attributes"),
        (lambda: build_docx("", dict.fromkeys(map(str, range(20_001)), ""), 0), "20,000 archive members"),
        (lambda: build_docx("", compression=zipfile.ZIP_BZIP2), "corrupt"),
        (
            lambda: build_docx(
                f"<w:p><w:r><w:rPr>{'<w:b/>' * 3000}</w:rPr>{'<w:t>a</w:t><w:br/>' * 3000}</w:r></w:p>"
            ),
            "500 MB of memory",
        ),
    ],
)
def test_archive_past_a_limit_is_refused_in_bounded_memory(build_data, message):
    data = build_data()
    tracemalloc.start()
    try:
        with pytest.raises(ThydaError, match=message):
            DocxDocument.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def build_containers(children):
    content = st.lists(children, max_size=4).map("".join)
    return st.one_of(
        content,
        content.map("<w:hyperlink>{}</w:hyperlink>".format),
        content.map('<w:fldSimple w:instr="REF a">{}</w:fldSimple>'.format),
        content.map("<w:r><w:pict><w:txbxContent><w:p>{}</w:p></w:txbxContent></w:pict></w:r>".format),
        st.builds(build_control, st.sampled_from(["", "<w:date/>", "<w:dataBinding/>"]), content),
        st.builds(build_field, st.sampled_from(["REF a", "PAGE", "XE a", ""]), content),
    )


LEAVES = [
    *(
        build_run("One more. "),
        build_run("big fish ", "<w:rPr><w:b/></w:rPr>"),
        build_run(""),
        build_run("7"),
    ),
    *(BEGIN, SEPARATE, END, "<w:r><w:tab/></w:r>", "<w:bookmarkStart/>", "<!-- -->", "<w:r><?a b?></w:r>"),
]
generated_contents = st.lists(st.recursive(st.sampled_from(LEAVES), build_containers), max_size=5).map(
    "".join
)


@quick_settings
@given(generated_contents, st.sampled_from([fake_engines.scramble_words, fake_engines.add_suffixes]))
def test_structure_survives_any_model_output(content, respond):
    data = build_docx(f"<w:p>{content}</w:p>")
    result = fake_engines.create_translator(respond, True).translate_document(data, "docx", "en")
    for name in ("p", "fldChar", "instrText", "fldSimple", "hyperlink", "sdt", "tab", "bookmarkStart"):
        assert select_nodes(result, f"count(//w:{name})") == select_nodes(data, f"count(//w:{name})")


@quick_settings
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4))
def test_corrupt_archive_raises_only_thyda_error(mutations):
    data = bytearray(build_docx(f"<w:p>{build_run('Fish')}</w:p>", {"media": "abc"}))
    for offset, value in mutations:
        data[offset % len(data)] = value
    with suppress(ThydaError):
        document = DocxDocument.from_bytes(bytes(data))
        document.to_bytes(document.blocks, Direction("en", "is"))
