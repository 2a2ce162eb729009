"""Model directories whose only weights are CTranslate2's."""

import shutil
from types import SimpleNamespace

import pytest
import tiny_model
import torch
import toy_corpus
from random_models import DIRECTIONS, save_random_model

from thyda.cli import export as export_command
from thyda.errors import ThydaError
from thyda.inference.generator import SequenceGenerator
from thyda.model.manifest import ENGINE_DIRECTORY, Manifest
from thyda.model.weights_file import find_parts
from thyda.modeling.dequantization import load_quantized_module
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.recipe.delivery import _publish_model
from thyda.recipe.settings import load_pipeline_config
from thyda.training.export import export

MAX_PART_BYTES = 30_000
INT8_WEIGHTS = ["export.weights=int8"]


@pytest.fixture(autouse=True)
def reduce_part_size(monkeypatch):
    monkeypatch.setattr("thyda.model.weights_file.MAX_PART_BYTES", MAX_PART_BYTES)


@pytest.fixture
def model(subwords, tmp_path):
    return save_random_model(subwords, tmp_path / "model", "bart")


@pytest.fixture
def compact(model, tmp_path):
    export_command.command(model, tmp_path / "compact", assignments=INT8_WEIGHTS)
    return tmp_path / "compact"


def score_pairs(model):
    return SequenceGenerator.load(model, "cpu", threads=1).score_pairs(toy_corpus.TEST[:5], DIRECTIONS[0])


def check_compact_layout(directory):
    names = {path.name for path in directory.iterdir()}
    assert "config.json" in names
    assert not names & {"model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    sizes = [path.stat().st_size for path in (directory / ENGINE_DIRECTORY).glob("model.bin*")]
    assert len(sizes) > 1 and max(sizes) <= MAX_PART_BYTES


@pytest.mark.parametrize("shortlist", [None, 0.9])
@pytest.mark.parametrize("model_type", ["bart", "mbart"])
def test_the_rebuilt_model_is_within_rounding_of_the_original(
    model_type, shortlist, subwords, shards, tmp_path
):
    model = save_random_model(subwords, tmp_path / "model", model_type)
    texts = {language: [shards["train"]] for language in DIRECTIONS[0]}
    export(model, tmp_path / "compact", texts=texts, shortlist=shortlist, compact=True)
    original = Seq2SeqModel.load(model).module
    rebuilt = load_quantized_module(tmp_path / "compact")
    assert rebuilt.lm_head.weight is rebuilt.get_input_embeddings().weight
    for name, expected in original.state_dict().items():
        offset = 2 if "embed_positions" in name else 0
        error = (rebuilt.state_dict()[name] - expected)[offset:].abs().max()
        assert error <= expected.abs().max() / 253, name
    ids = torch.randint(4, 400, (4, 20), generator=torch.Generator().manual_seed(1))
    expected, actual = (
        module(input_ids=ids, decoder_input_ids=ids).logits.log_softmax(-1) for module in (original, rebuilt)
    )
    assert (expected - actual).abs().mean() < 0.03


def test_parts_score_as_the_whole_file_does(model, compact, monkeypatch, tmp_path):
    check_compact_layout(compact)
    export(model, model)
    assert score_pairs(compact) == score_pairs(model)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert score_pairs(compact) == score_pairs(model)


def test_exporting_a_compact_model_again_is_lossless(compact, tmp_path):
    expected = shutil.copytree(compact, tmp_path / "expected")
    export_command.command(compact)
    check_compact_layout(compact)
    torch.testing.assert_close(
        *(Seq2SeqModel.load(path).module.state_dict() for path in (compact, expected)), rtol=1e-6, atol=0
    )


def test_incomplete_weights_are_reported(compact):
    *_, last_part = find_parts(compact / ENGINE_DIRECTORY)
    last_part.write_bytes(last_part.read_bytes()[:100])
    for load in (SequenceGenerator.load, load_quantized_module):
        with pytest.raises(ThydaError, match="cannot load"):
            load(compact)
    last_part.unlink()
    for load in (SequenceGenerator.load, load_quantized_module):
        with pytest.raises(ThydaError, match=f"{last_part.name} is missing"):
            load(compact)


def test_unsupported_requests_are_rejected(model, subwords, tmp_path):
    with pytest.raises(ThydaError, match='requires quantization = "int8"'):
        load_pipeline_config(None, [*INT8_WEIGHTS, "export.quantization=float16"])
    with pytest.raises(ThydaError, match="would delete"):
        export_command.command(model, assignments=INT8_WEIGHTS)
    marian = save_random_model(subwords, tmp_path / "marian", "marian")
    with pytest.raises(ThydaError, match="not marian"):
        export_command.command(marian, tmp_path / "compact", assignments=INT8_WEIGHTS)


def test_delivery_compacts_the_model_and_records_an_explicit_beam(model, tmp_path):
    export(model, tmp_path / "export" / "model")
    trained = SimpleNamespace(training=model.parent, export=tmp_path / "export", directions=DIRECTIONS)
    cache = SimpleNamespace(get_directory=lambda stage: stage, get_path=lambda output: output)
    for assignments, expected in ((["evaluate.beam=2"], 2), ([], None)):
        recipe = load_pipeline_config(None, [*INT8_WEIGHTS, *assignments])
        plan = SimpleNamespace(recipe=recipe, report=tmp_path, models=SimpleNamespace(final_models=[trained]))
        _publish_model(plan, cache, tmp_path / "work", {"evaluations": []})
        check_compact_layout(tmp_path / "work" / "model")
        assert Manifest.load(tmp_path / "work" / "model").beam == expected
    assert score_pairs(tmp_path / "work" / "model") == score_pairs(tmp_path / "export" / "model")


def test_a_compact_model_trains(compact, shards, tmp_path):
    initial = tiny_model.flatten_weights(Seq2SeqModel.load(compact))
    trained = tiny_model.flatten_weights(
        tiny_model.train_model(Seq2SeqModel.load(compact), shards, tmp_path / "training", updates=3)
    )
    assert trained.isfinite().all() and not torch.equal(trained, initial)
