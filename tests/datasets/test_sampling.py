from collections import Counter

import pytest
import toy_corpus

from thyda.config.synthetic import MixingConfig, SamplingConfig
from thyda.corpus.sources import Source
from thyda.datasets.sampling import sample_chunks
from thyda.datasets.shards import write_shards
from thyda.datasets.streams import build_translation_streams
from thyda.recipe.by_hand.data import prepared_shards
from thyda.text.codec import Direction


@pytest.fixture
def corpora(tmp_path):
    sizes = [("dict-a", 10), ("prose", 20), ("dict-b", 30), ("dict-best", 40)]
    rows = [(name, str(number)) for name, size in sizes for number in range(size)]
    return write_shards(tmp_path, ["en", "is"], rows, sizes)


def test_each_corpus_is_sampled_by_its_size_times_its_weight(corpora):
    streams = build_translation_streams(
        [Direction("en", "is")], corpora, {}, MixingConfig(), {"DICT-*": 0.25, "dict-best": 0}
    )
    weights = {
        frozenset(name for (name,) in stream.shards.iterate_rows("en")): stream.weight for stream in streams
    }
    assert weights == pytest.approx({frozenset({"dict-a", "dict-b"}): 1 / 3, frozenset({"prose"}): 2 / 3})


def test_monolingual_text_is_sampled_by_weight_without_replacement(corpora):
    chunks = sample_chunks(
        corpora, SamplingConfig(sentences=20, weights={"dict-*": 0.25}, shard_rows=7), seed=1
    )
    rows = [row for chunk in chunks for row in zip(chunk.read("en"), chunk.read("is"), strict=True)]
    assert len(set(rows)) == 20
    assert Counter(name for name, _ in rows)["prose"] == 10


def test_shards_are_prepared_again_when_a_file_is_read_another_way(tmp_path):
    (tmp_path / "a.tsv").write_text(
        "".join(f"{en}\t{is_}\t{is_}!\n" for en, is_ in toy_corpus.DEV), encoding="utf-8"
    )
    sources = (Source(paths=(tmp_path / "a.tsv",), columns=(1, column)) for column in (2, 3))
    first, second = (prepared_shards([source], ["en", "is"], tmp_path / "cache") for source in sources)
    assert first.checksums != second.checksums
