import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from thyda.corpus.reading import read_batches, read_pairs
from thyda.corpus.sources import Source
from thyda.corpus.writing import write_rows
from thyda.errors import ThydaError

EN_IS = ["en", "is"]
PIECES = [
    "a",
    "þú",
    '"',
    '""',
    ",",
    ";",
    "|",
    " ",
    "<b>",
    "&",
    "\\",
    "\u2028",
    "=",
    "'",
    "7",
    "en",
    "is",
    "{",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


@pytest.mark.parametrize("name", ["a.tsv", "a.txt.gz", "a.csv.bz2", "a.jsonl", "a.tmx", "a.parquet"])
@settings(
    derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(pairs=st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=6))
@example(pairs=[("English", "Icelandic"), ("a", "b")])
@example(pairs=[('"a ""b"""', "c")])
@example(pairs=[('{"a": 1}', "b")])
@example(pairs=[("<?xml?>", "b")])
def test_pairs_round_trip(tmp_path, name, pairs):
    write_rows(tmp_path / name, EN_IS, iter(pairs))
    assert read_pairs(Source.parse(tmp_path / name), EN_IS) == pairs


def test_tsv_has_no_header_and_no_quoting(tmp_path):
    write_rows(tmp_path / "a.tsv", EN_IS, [('Say "yes"', "Segðu „já“")])
    assert (tmp_path / "a.tsv").read_bytes() == 'Say "yes"\tSegðu „já“\n'.encode()


@pytest.mark.parametrize("name", ["a.txt.xz", "a.tsv", "a.csv", "a.jsonl"])
def test_monolingual_text_round_trips(tmp_path, name):
    texts = ["Já, takk.", "Nei; aldrei, nei.", "Kannski, já."]
    write_rows(tmp_path / name, ["is"], [[text] for text in texts])
    assert next(read_batches(Source.parse(tmp_path / name), ["is"]))["is"].to_list() == texts


def test_gzip_output_is_reproducible(tmp_path):
    for name in "a.tsv.gz", "b.tsv.gz":
        write_rows(tmp_path / name, EN_IS, [("a", "b")])
    assert (tmp_path / "a.tsv.gz").read_bytes() == (tmp_path / "b.tsv.gz").read_bytes()


@pytest.mark.parametrize(
    ("name", "text"), [("a.tsv", "a\tb"), ("a.tsv", "a\nb"), ("a.tmx", "\x01"), ("a.po", "a")]
)
def test_failed_write_preserves_the_existing_file(tmp_path, name, text):
    (tmp_path / name).write_text("old")
    with pytest.raises(ThydaError, match=r"\.jsonl"):
        write_rows(tmp_path / name, EN_IS, [("a", "b"), ("c", text)])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_parquet_writer_propagates_iterator_errors(tmp_path):
    def iter_rows():
        yield "a", "b"
        raise ThydaError("the input broke")

    with pytest.raises(ThydaError, match=r"^the input broke$"):
        write_rows(tmp_path / "a.parquet", EN_IS, iter_rows())
    assert not list(tmp_path.iterdir())


def test_csv_formulas_are_escaped(tmp_path):
    pairs = [("=1+1", "'@x")]
    write_rows(tmp_path / "a.csv", EN_IS, pairs)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == '"\'=1+1","\'\'@x"'
    assert read_pairs(Source.parse(tmp_path / "a.csv"), EN_IS) == pairs


def test_zstandard_output_is_compressed(tmp_path):
    zstd = pytest.importorskip("compression.zstd")
    write_rows(tmp_path / "a.tsv.zst", EN_IS, [("Yes", "Já")])
    assert zstd.decompress((tmp_path / "a.tsv.zst").read_bytes()) == "Yes\tJá\n".encode()
