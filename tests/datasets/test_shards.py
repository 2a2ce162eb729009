"""Reading shards."""

import pytest

from thyda.datasets import shards as shard_files
from thyda.datasets.shards import ShardedDataset, write_shards
from thyda.errors import ThydaError


def test_shards_read_back_across_their_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr(shard_files, "ROWS_PER_SHARD", 4)
    rows = [(f"a\r{index}\u2028", f"þ{index}") for index in range(10)]
    write_shards(tmp_path / "one", ["en", "is"], rows)
    write_shards(tmp_path / "two", ["is", "en"], [("tvö", "two\tcells")])
    dataset = ShardedDataset(tmp_path / "one", tmp_path / "two")
    assert list(dataset.iterate_rows("en", "is")) == [*rows, ("two cells", "tvö")]
    assert dataset.read([10, 3, 4, 3], "is") == [("tvö",), ("þ3",), ("þ4",), ("þ3",)]
    with pytest.raises(ThydaError, match="not de"):
        dataset.read([0], "de")
