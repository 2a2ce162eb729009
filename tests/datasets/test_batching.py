"""Bucketing examples into batches and updates."""

from functools import partial
from random import Random

import tiny_model

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import BatchDataset, DataPosition, bucket_by_length
from thyda.datasets.streams import Example, build_translation_streams
from thyda.training.data_loading import prefetch_pools


def test_batches_have_little_padding(subwords):
    rng = Random(1)
    lengths = [max(3, int(rng.lognormvariate(2.8, 0.5))) for _ in range(20_000)]
    examples = [Example([5] * max(2, int(length * rng.gauss(1, 0.15))), [5] * length) for length in lengths]
    batches = bucket_by_length(examples, tiny_model.create_model(subwords).sequence_encoder, 1000)
    assert sum(batch.row_count for batch in batches) == len(examples)
    assert all(batch.padded_tokens <= 1000 for batch in batches)
    token_count = sum(len(source) + len(target) - 1 for source, target, _ in examples)
    assert token_count / sum(batch.source.size + batch.labels.size for batch in batches) > 0.95


def test_loader_processes_give_the_same_updates_of_update_sentences(subwords, shards):
    streams = build_translation_streams(
        [tiny_model.IS_EN], shards["train"], {"en": shards["synthetic"]}, MixingConfig()
    )
    settings = TrainSettings(batch_tokens=100, update_sentences=300, subword_dropout=0.1)
    dataset = BatchDataset(streams, tiny_model.create_model(subwords).sequence_encoder, settings, seed=1)
    serial = dataset.iterate_updates(DataPosition())
    prefetched = dataset.iterate_updates(DataPosition(), load_pools=partial(prefetch_pools, loader_count=2))
    for _ in range(4):
        ((expected, _), expected_position) = next(serial)
        ((actual, _), actual_position) = next(prefetched)
        assert expected_position == actual_position
        assert [batch.source.tolist() for batch in expected] == [batch.source.tolist() for batch in actual]
        assert (
            sum(batch.row_count for batch in expected[:-1])
            < 300
            <= sum(batch.row_count for batch in expected)
        )
