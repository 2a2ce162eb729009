"""Packing examples into rows of one length."""

from random import Random

import tiny_model

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import DataPosition
from thyda.datasets.packing import PackedBatchDataset, pack_examples
from thyda.datasets.streams import Example, build_translation_streams

PACKED = {"packing": True, "batch_tokens": 384, "max_tokens": 64}


def build_dataset(model, shards, **settings):
    streams = build_translation_streams([tiny_model.IS_EN], shards["train"], {}, MixingConfig())
    return PackedBatchDataset(streams, model.sequence_encoder, TrainSettings(**PACKED, **settings), seed=1)


def test_every_example_is_packed_once_with_little_padding():
    rng = Random(1)
    lengths = [2 + min(100, int(rng.gammavariate(3, 8))) for _ in range(3000)]
    examples = [
        Example([index] * length, [index] * round(length * rng.uniform(0.8, 1.2) + 1))
        for index, length in enumerate(lengths)
    ]
    rows = pack_examples(examples, 128)
    assert sorted(example for row in rows for example in row) == examples
    assert max(sum(len(example.source) for example in row) for row in rows) <= 128
    assert max(sum(len(example.target) - 1 for example in row) for row in rows) <= 128
    assert sum(lengths) > 0.94 * 128 * len(rows)


def test_ranks_build_only_their_own_pools_and_together_the_whole_update(subwords, shards, monkeypatch):
    dataset = build_dataset(tiny_model.create_model(subwords), shards, accumulate=2)
    built_pools = []
    build = PackedBatchDataset.__getitem__
    monkeypatch.setattr(
        PackedBatchDataset, "__getitem__", lambda self, pool: built_pools.append(pool) or build(self, pool)
    )
    full_update, _ = next(dataset.iterate_updates(DataPosition(0, 3)))
    for rank in (0, 1):
        built_pools.clear()
        local_update, position = next(dataset.iterate_updates(DataPosition(0, 3), rank, 2))
        assert built_pools == local_update.indices == [rank] and position == DataPosition(0, 4)
        assert (local_update.batches[0].labels == full_update.batches[rank].labels).all()
