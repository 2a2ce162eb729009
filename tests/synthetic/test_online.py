"""Online backtranslation."""

import pytest
import tiny_model
import torch
import toy_corpus

from thyda.config.synthetic import BacktranslationConfig, MixingConfig, OnlineConfig
from thyda.config.training import TrainSettings
from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.recipe.training_tasks import train_translation
from thyda.synthetic import backtranslation
from thyda.training.train_step import TrainStep

BOTH_DIRECTIONS = [tiny_model.IS_EN, tiny_model.IS_EN.reverse]
GENERATION = BacktranslationConfig(
    sentences=30, method="sampling", shard_rows=15, truncate_loss=True, length_ratio=2
)


@pytest.fixture
def train(toy_model, shards, tmp_path):
    def run(name, directions=BOTH_DIRECTIONS, start=None, **overrides):
        model = start or Seq2SeqModel.load(toy_model)
        settings = TrainSettings.parse({**tiny_model.SETTINGS, "decay": 0.5, **overrides})
        data = (shards["train"], {}, shards["dev"])
        texts = dict.fromkeys(("en", "is"), shards["synthetic"])
        context = tiny_model.create_context(tmp_path / name, checkpoint_seconds=0, threads=1)
        online = OnlineConfig(every=4, generation=GENERATION)
        train_translation(
            model, directions, *data, settings, MixingConfig(self_training=0.5), context, online, texts
        )
        return tiny_model.flatten_weights(model)

    return run


def interrupt_on_call(monkeypatch, owner, name, call):
    original = getattr(owner, name)
    calls = iter(range(1, 1000))

    def wrapper(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, wrapper)


def test_resuming_is_exact_between_refreshes_and_during_generation(train, monkeypatch, tmp_path):
    for owner, name, call in [
        (TrainStep, "run_update", 7),
        (backtranslation, "detect_hallucinated_words", 2),
    ]:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_on_call(patch, owner, name, call)
            train("resumed")
    assert torch.equal(train("resumed"), train("uninterrupted"))
    refreshes = sorted((tmp_path / "uninterrupted" / "synthetic").iterdir())
    assert [directory.name for directory in refreshes] == ["4", "8"]
    earlier, later = (set(ShardedDataset(directory / "is").iterate_rows("is")) for directory in refreshes)
    assert min(len(earlier), len(later)) > 20 and earlier != later


def test_an_extended_run_regenerates_its_pairs(train):
    train("short", updates=10)
    assert torch.equal(train("short", updates=18), train("uninterrupted", updates=18))


def test_pairs_are_generated_by_the_current_weights(train, tmp_path):
    train("diverged", learning_rate=0.1)
    train("stable", learning_rate=1e-5)
    correct_counts = {
        name: len(
            set(ShardedDataset(tmp_path / name / "synthetic" / "8" / "en").iterate_rows("en", "is"))
            & set(toy_corpus.UNPAIRED)
        )
        for name in ("diverged", "stable")
    }
    assert correct_counts["diverged"] < correct_counts["stable"] / 2


def test_a_model_trained_in_both_directions_is_required(train, subwords):
    with pytest.raises(ThydaError, match="both directions"):
        train("one way", directions=BOTH_DIRECTIONS[:1])
    with pytest.raises(ThydaError, match="already translates"):
        train("new", start=tiny_model.create_model(subwords))
