"""The data loader's share of a training step, and its peak memory, by the number of synthetic pairs."""

import argparse
import gzip
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from thyda.config.model import ModelConfig, VocabularySettings
from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import BatchDataset, UpdateBatches
from thyda.datasets.preparation import write_pairs
from thyda.datasets.shards import ShardedDataset, write_shards
from thyda.datasets.streams import build_translation_streams
from thyda.datasets.subword_training import train_tokenizer
from thyda.devices import MachineConfig
from thyda.modeling.initialization import create_model
from thyda.text.codec import Direction
from thyda.training.distributed import DistributedContext
from thyda.training.train_step import TrainStep

LANGUAGES = ["en", "is"]
POOL_COUNT = 3
UPDATE_COUNT = 10


def measure_data_loading(authentic_directory: Path, synthetic_directory: Path) -> str:
    """Enable all noise: augmentation, word noise on two rows in three, and BPE dropout."""
    authentic = ShardedDataset(authentic_directory)
    texts = {code: [authentic] for code in LANGUAGES}
    tokenizer = train_tokenizer(texts, VocabularySettings(size=8000))
    model = create_model(ModelConfig(), tokenizer, texts, seed=1)
    settings = TrainSettings(subword_dropout=0.1)
    streams = build_translation_streams(
        [Direction("is", "en")], authentic, {"en": ShardedDataset(synthetic_directory)}, MixingConfig()
    )
    dataset = BatchDataset(streams, model.sequence_encoder, settings, seed=1)
    start_time = time.process_time()
    batch_count = sum(len(dataset[pool_index]) for pool_index in range(POOL_COUNT))
    loading_seconds = (time.process_time() - start_time) / batch_count * settings.accumulate

    distributed = DistributedContext.initialise(MachineConfig(device="cpu", threads=1))
    train_step = TrainStep(model, settings, distributed, seed=1)
    batches = dataset[0]
    start_time = time.process_time()
    for update in range(UPDATE_COUNT):
        update_batches = batches[update * settings.accumulate :][: settings.accumulate]
        indices = list(range(len(update_batches)))
        train_step.run_update(UpdateBatches(update_batches, indices), update + 1, 1e-4)
    update_seconds = (time.process_time() - start_time) / UPDATE_COUNT

    pad_id = model.module.config.pad_token_id
    token_count = sum((batch.source != pad_id).sum() + batch.target_tokens for batch in batches)
    padding_fraction = 1 - token_count / sum(batch.source.size + batch.labels.size for batch in batches)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    loading_fraction = loading_seconds / (loading_seconds + update_seconds)
    return (
        f"data loading is {loading_fraction:.1%} of a step; "
        f"{padding_fraction:.1%} padding; peak {peak_mb:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a directory with parallel/*.tsv.gz")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[450_000, 45_000_000], help="numbers of synthetic pairs"
    )
    arguments = parser.parse_args()
    pairs = []
    for path in sorted((arguments.data / "parallel").glob("*.tsv.gz")):
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            pairs += [line.rstrip("\n").split("\t") for line in lines if line.count(" ") >= 8]
    with tempfile.TemporaryDirectory() as directory:
        authentic_directory = Path(directory, "authentic")
        write_pairs(authentic_directory, LANGUAGES, (("", 0, *pair) for pair in pairs), (), ())
        for row_count in arguments.rows:
            synthetic_directory = Path(directory, str(row_count))
            write_shards(synthetic_directory, LANGUAGES, islice(cycle(pairs), row_count))
            # A new process for each size, because ru_maxrss never decreases.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                future = executor.submit(measure_data_loading, authentic_directory, synthetic_directory)
                print(f"{row_count:>11,} rows: {future.result()}", flush=True)


if __name__ == "__main__":
    main()
