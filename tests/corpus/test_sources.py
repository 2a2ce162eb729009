import subprocess
import sys
from pathlib import Path

import pytest

from thyda.corpus.sources import Source, expand_sources, fetch_source, join_aligned_sources, pair_files
from thyda.errors import ThydaError


@pytest.mark.parametrize(
    ("value", "label", "paths"),
    [
        ("data/news.tsv.gz", "news", ["data/news.tsv.gz"]),
        (["dev.en", "dev.is"], "dev", ["dev.en", "dev.is"]),
        ({"name": "law", "paths": "a.csv", "format": "CSV", "columns": [2, "is"]}, "law", ["a.csv"]),
        ("pip:django==5.2", "django", []),
        ({"paths": "sacrebleu:wmt21:en-is"}, "wmt21:en-is", []),
        ("https://example.org/x/books.tmx.gz?raw=1", "books", []),
    ],
)
def test_shorthand_forms_parse_and_round_trip(value, label, paths):
    source = Source.parse(value)
    assert (source.label, source.paths, source.is_remote) == (label, tuple(map(Path, paths)), not paths)
    assert Source.parse(source.model_dump(mode="json")) == source


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"path": "a.tsv"}, "did you mean 'paths'"),
        ({"paths": "a.tsv", "encoding": "klingon"}, "unknown encoding"),
        ({"paths": "a.tsv", "columns": [0, 1]}, "columns"),
        (["a", "b", "c"], "at most 2"),
        ({"name": "x"}, "needs either paths"),
        ("", "empty"),
    ],
)
def test_invalid_sources_are_rejected(value, message):
    with pytest.raises(ThydaError, match=message):
        Source.parse(value)


def expand_to_names(directory, value):
    return [
        [path.name for path in source.paths] for source in expand_sources([Source.parse(value)], directory)
    ]


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "data [new]"
    directory.mkdir()
    for name in ["b.en", "b.is", "a.en", "a.is", "a.fo", "c.fo", "x[1].tsv"]:
        (directory / name).touch()
    return directory


def test_globs_expand_in_order_and_pair_up(directory):
    assert expand_to_names(directory, "*.en") == [["a.en"], ["b.en"]]
    assert expand_to_names(directory, ["*.en", "*.is"]) == [["a.en", "a.is"], ["b.en", "b.is"]]
    assert expand_to_names(directory, "x[1].tsv") == [["x[1].tsv"]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("a.enn", "did you mean 'a.en'"),
        ("*.tmx", "no file matches"),
        (["*.en", "*.fo"], "do not pair up"),
        (["*.en", "a.is"], "do not pair up"),
        ("pip:django", "pin one version"),
        ("sacrebleu:wmt21:en-isl", "did you mean 'en-is'"),
        ("sacrebleu:wmt21-dev", "did you mean 'wmt21/dev'"),
        ("http://", "not .* a URL"),
    ],
)
def test_missing_inputs_get_a_suggestion(directory, value, message):
    with pytest.raises(ThydaError, match=message):
        expand_to_names(directory, value)


def test_fetch_source_returns_local_sources_unchanged():
    source = Source.parse("a.tsv")
    assert fetch_source(source, ["en", "is"]) is source


def test_import_loads_no_corpus_libraries():
    code = "import sys, thyda.corpus.sources; print({'polars', 'lxml', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_pair_files_uses_each_file_once_and_omits_unmatched_files():
    first = [("b", 1), ("a", 2), ("a", 3), ("c", 4)]
    second = [("a", 5), ("d", 6), ("b", 7)]
    assert pair_files(first, second) == [(1, 7), (2, 5)]


def test_join_aligned_sources_keeps_the_position_of_the_earlier_file():
    sources = [Source.parse(name) for name in ["b.is", "x.tsv", "a.en", "other/a.is", "b.en.gz"]]
    actual = [
        [path.as_posix() for path in source.paths] for source in join_aligned_sources(sources, ["en", "is"])
    ]
    assert actual == [["b.is", "b.en.gz"], ["x.tsv"], ["a.en"], ["other/a.is"]]
