"""Tables, aligned files and monolingual text."""

import bz2
import gzip
import lzma
import sys
import unicodedata
import zipfile

import polars as pl
import pytest

from thyda.corpus.reading import read_batches, read_pairs, streams, validate_source
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

EN_IS = ["en", "is"]
PAIRS = [
    ("The weather was good yesterday and we went for a walk.", "Veðrið var gott í gær og við fórum í göngu."),
    ("She bought three books about the history of the town.", "Hún keypti þrjár bækur um sögu bæjarins."),
    ("The ship sails north early in the morning.", "Skipið siglir norður snemma í fyrramálið."),
    ("Thank you for all the help with the house.", "Þakka þér fyrir alla hjálpina með húsið."),
]


def format_table(template="{0}\t{1}\n", pairs=PAIRS):
    return "".join(template.format(*pair, n=number) for number, pair in enumerate(pairs))


@pytest.fixture
def write_source(tmp_path):
    def write(*contents, names=("corpus.tsv",), **settings):
        names = ("corpus.en", "corpus.is") if len(contents) > len(names) else names
        for name, content in zip(names, contents, strict=True):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source.parse({"paths": [tmp_path / name for name in names[:2]], **settings})

    return write


def read_rows(source, languages=EN_IS):
    return pl.concat(read_batches(source, languages)).rows()


TABLE_VARIANTS = {
    "plain": format_table(),
    "no final newline": format_table().rstrip(),
    "bom and crlf": "\ufeff" + format_table("{0}\t{1}\r\n"),
    "cr": format_table("{0}\t{1}\r"),
    "utf-16": format_table().encode("utf-16"),
    "decomposed": unicodedata.normalize("NFD", format_table()),
    "blank rows": "\n" + format_table("{0}\t{1}\n\t\n\n"),
    "trailing tabs": format_table("{0}\t{1}\t\n"),
    "header": "English\tÍslenska\n" + format_table(),
    "role header": "Source\tTarget\n" + format_table(),
    "title": "My corpus\t\n\nEN\tis_IS\n" + format_table(),
    "reordered": "id\tis\tnote\ten\n" + format_table("{n}\t{1}\tchecked\t{0}\n"),
    "swapped": format_table("{1}\t{0}\n"),
    "swapped under a header": "en\tis\n" + format_table("{1}\t{0}\n"),
    "scores first": format_table("1.0{n}\t{0}\t{1}\n"),
    "credit last": format_table("{0}\t{1}\tCC-BY\n"),
    "semicolons": format_table("{0};{1}\n"),
    "excel hint": "sep=;\nen;is\n" + format_table("{0};{1}\n"),
    "commas": format_table('"{0}","{1}"\n'),
    "quoted tabs": format_table('"{0}"\t"{1}"\n'),
    "fast_align": format_table("{0} ||| {1}\n"),
    "gzip": gzip.compress(format_table().encode()),
    "bzip2": bz2.compress(format_table().encode(), 3),
    "xz": lzma.compress(format_table().encode(), preset=0),
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_table_variants_yield_the_same_pairs(write_source, variant):
    assert read_pairs(write_source(TABLE_VARIANTS[variant]), EN_IS) == PAIRS


def test_swapped_columns_are_reported_unless_columns_is_set(write_source, capsys):
    swapped = format_table("{1}\t{0}\n")
    read_pairs(write_source(swapped), EN_IS)
    assert "is then en" in capsys.readouterr().err
    assert read_pairs(write_source(swapped, columns=[1, 2]), EN_IS) == [pair[::-1] for pair in PAIRS]


def test_special_characters_are_literal_text(write_source):
    pairs = [('"Open quote', "a\rb"), ("c\u2028d\x85e\x0cf", 'closed"'), ('"Yes"', '"Já"'), ("NA", "null")]
    assert read_pairs(write_source(format_table(pairs=pairs)), EN_IS) == pairs
    assert (
        read_pairs(write_source(format_table("{0}\n", pairs), format_table("{1}\n", pairs)), EN_IS) == pairs
    )


def test_invalid_rows_are_marked_with_line_numbers(write_source):
    source = write_source(format_table().encode() + b"alone\n\na\tb\tc\nbad\tby\xf0te\n\tempty\n")
    assert read_rows(source)[4:] == [
        (5, "alone", "", "too few columns"),
        (7, "a\tb\tc", "", "too many columns"),
        (8, "bad\tby\\xf0te", "", "invalid bytes"),
        (9, "", "empty", None),
    ]
    with pytest.raises(ThydaError, match="line 5: too few columns"):
        read_pairs(source, EN_IS)


def test_malformed_csv_quote_consumes_no_later_row(write_source):
    text = 'en,is\n"One, ""two""","Einn\ntveir"\n"Stray,Stök\nYes,Já\n"No, sir",Nei\na,b,c\n'
    assert read_rows(write_source(text, names=["a.csv"])) == [
        (2, 'One, "two"', "Einn\ntveir", None),
        (4, '"Stray', "Stök", None),
        (5, "Yes", "Já", None),
        (6, "No, sir", "Nei", None),
        (7, "a,b,c", "", "too many columns"),
    ]


def test_legacy_encoding_must_be_specified(write_source):
    with pytest.raises(ThydaError, match=r"line 1: .* --encoding cp1252"):
        validate_source(write_source(format_table().encode("cp1252")), EN_IS)
    assert (
        read_pairs(write_source(format_table().encode("mac-iceland"), encoding="mac-iceland"), EN_IS) == PAIRS
    )


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        ("en\tis\n", {}, "is empty"),
        ("Well, this is prose.\nSo is this.\nAnd this.\n", {}, "not a table"),
        ("a\tb\tc\nd\te\tf\n", {}, "cannot identify en and is among 3 columns"),
        (format_table(), {"columns": [1, 3]}, "no column 3"),
        (format_table(), {"columns": [1, 1]}, "a different column"),
        ("en\tis\n" + format_table(), {"columns": ["en", "isl"]}, "no column"),
        (gzip.compress(format_table().encode())[:-20], {}, "truncated"),
        (b"data" + bytes(range(128)) * 9, {}, "not text"),
        (format_table().encode("utf-16-le"), {}, "--encoding utf-16-le"),
        (format_table(), {"names": ["a.xlsx"]}, "save the sheet as CSV"),
    ],
)
def test_validate_source_rejects_unreadable_files(write_source, content, settings, message):
    with pytest.raises(ThydaError, match=message):
        validate_source(write_source(content, **settings), EN_IS)


def test_oversized_line_is_rejected(write_source, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 10)
    monkeypatch.setattr(streams, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(ThydaError, match="over 100 characters"):
        validate_source(write_source("a\t" + "b" * 200), EN_IS)


def test_aligned_files_stay_aligned_across_batches(write_source, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 50)
    monkeypatch.setattr(streams, "BLOCKS_PER_BATCH", 2)
    pairs = [(f"{number}", f"{number} " + "x" * (number % 40)) for number in range(100)]
    source = write_source(format_table("{0}\r\n", pairs), format_table("{1}\n", pairs) + "\n\n")
    assert len(list(read_batches(source, EN_IS))) > 10
    assert read_rows(source) == [(number, *pair, None) for number, pair in enumerate(pairs, 1)]


@pytest.mark.parametrize("names", [("a.is", "a.en"), ("one.txt", "two.txt"), ("a.en", "a.is")])
def test_aligned_files_in_reverse_order(write_source, names):
    assert read_pairs(write_source(format_table("{1}\n"), format_table("{0}\n"), names=names), EN_IS) == PAIRS


@pytest.mark.parametrize("read", [validate_source, read_pairs])
@pytest.mark.parametrize(("ending", "count"), [("", 3), ("\n\n", 5)])
def test_unequal_line_counts_are_reported(write_source, read, ending, count):
    with pytest.raises(ThydaError, match=rf"has 4 lines but .* has {count},"):
        read(write_source(format_table("{0}\n"), format_table("{1}\n", PAIRS[1:]) + ending), EN_IS)


@pytest.mark.parametrize("block_characters", [5, 1000])
def test_monolingual_paragraphs_are_split_within_documents(write_source, monkeypatch, block_characters):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", block_characters)
    monkeypatch.setattr(streams, "BLOCKS_PER_BATCH", 1)
    text = "\nFyrirsögn\nHún kom 17. júní. Þá\tringdi.\n\n \nAnnað skjal.\n"
    assert read_rows(write_source(text, names=["news.txt"]), ["is"]) == [
        (2, "Fyrirsögn", None, 0),
        (3, "Hún kom 17. júní.", None, 0),
        (3, "Þá\tringdi.", None, 0),
        (6, "Annað skjal.", None, 1),
    ]
    assert len(read_rows(write_source(text, names=["news.txt"], split=False), ["is"])) == 3


def test_read_one_language_of_a_table(write_source):
    assert [row[1] for row in read_rows(write_source(format_table()), ["is"])] == [pair[1] for pair in PAIRS]
    ragged = write_source("1\tOne.\n2\tTwo.\tspeaker\n", columns=[2])
    assert [row[1:3] for row in read_rows(ragged, ["en"])] == [("One.", None), ("Two.", None)]


def test_monolingual_csv_keeps_commas(write_source):
    source = write_source('text\n"Yes, it is."\nNo, it is not.\n', names=["a.csv"])
    assert [row[1:3] for row in read_rows(source, ["en"])] == [
        ("Yes, it is.", None),
        ("No, it is not.", None),
    ]


def test_opus_zip_of_aligned_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "en-is.txt.zip", "w") as archive:
        archive.writestr("README", "About this corpus")
        archive.writestr("Books.en-is.xml", "<cesAlign/>")
        archive.writestr("Books.en-is.en", format_table("{0}\n"))
        archive.writestr("Books.en-is.is", format_table("{1}\n"))
    source = Source.parse(tmp_path / "en-is.txt.zip")
    assert read_pairs(source, EN_IS) == PAIRS
    assert [row[1] for row in read_rows(source, ["is"])] == [pair[1] for pair in PAIRS]


def test_each_file_in_a_directory_is_a_document(write_source, tmp_path):
    write_source("Eitt.\n", "Tvö.\nÞrjú.\n", b"\0\0", names=["a.txt", "b.txt", ".DS_Store"])
    assert [(row[1], row[3]) for row in read_rows(Source.parse(tmp_path), ["is"])] == [
        ("Eitt.", 0),
        ("Tvö.", 1),
        ("Þrjú.", 1),
    ]


def test_directory_mixes_aligned_files_and_tables(write_source, tmp_path):
    write_source(
        format_table("{0}\n"), format_table("{1}\n"), format_table(), names=["a.en", "a.is", "more.tsv"]
    )
    assert read_pairs(Source.parse(tmp_path), EN_IS) == PAIRS * 2


@pytest.mark.parametrize("name", ["a.txt", "a.tsv", "a.csv"])
def test_monolingual_prose_is_not_split_at_commas(write_source, name):
    texts = ["Já, takk.", "Nei, takk.", "Kannski, já."]
    assert [row[1] for row in read_rows(write_source("\n".join(texts), names=[name]), ["is"])] == texts


def test_quoted_tsv_with_line_breaks_in_cells(write_source):
    source = write_source('"Say ""yes"""\t"Segðu\njá"\n"a\tb"\tc\nd\te\n')
    assert read_pairs(source, EN_IS) == [('Say "yes"', "Segðu\njá"), ("a\tb", "c"), ("d", "e")]


def test_read_pairs_rejects_an_empty_side(write_source):
    with pytest.raises(ThydaError, match="line 1: the is side is empty"):
        read_pairs(write_source("A title\t\n" + format_table()), EN_IS)


def test_byte_order_mark_overrides_the_encoding_setting(write_source):
    assert read_pairs(write_source(format_table().encode("utf-8-sig"), encoding="cp1252"), EN_IS) == PAIRS


def test_zstandard_files_are_decompressed(write_source):
    zstd = pytest.importorskip("compression.zstd")
    content = zstd.compress(format_table().encode())
    skippable_frame = b"\x50\x2a\x4d\x18\0\0\0\0"
    for prefix in b"", skippable_frame:
        assert read_pairs(write_source(prefix + content, names=["a.tsv.zst"]), EN_IS) == PAIRS
    for corrupt in content[:-20], content[:4] + b"\xff" * 50:
        with pytest.raises(ThydaError, match="corrupt or truncated"):
            read_pairs(write_source(corrupt, names=["a.tsv.zst"]), EN_IS)


def test_only_zstandard_files_require_the_zstd_module(write_source, monkeypatch):
    monkeypatch.setitem(sys.modules, "compression", None)
    assert read_pairs(write_source(format_table()), EN_IS) == PAIRS
    with pytest.raises(ThydaError, match=r"compression\.zstd"):
        read_pairs(write_source(b"\x28\xb5\x2f\xfd", names=["a.tsv.zst"]), EN_IS)
