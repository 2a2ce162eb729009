"""Translation models that start from a pretrained encoder."""

import json
from random import Random

import families
import pytest
import tiny_model
import torch
import transformers

from thyda.config.model import VocabularyAdaptationConfig
from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.batching import bucket_by_length
from thyda.datasets.streams import build_translation_streams
from thyda.errors import ThydaError
from thyda.modeling.forward import ForwardPass
from thyda.modeling.output_layer import compute_log_probabilities
from thyda.modeling.pretrained import load_pretrained
from thyda.modeling.pruning import prune_network
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.vocabulary_adaptation import adapt_vocabulary
from thyda.text.special_tokens import END, INLINE_TOKENS, UNKNOWN
from thyda.training.train_step import TrainStep

EDGE_CASE_TEXT = f'Þú  sérð ("m²") ﬁsk, 🌠 og ▁￭ {INLINE_TOKENS[0]}inn…'


@pytest.fixture(scope="module", params=families.ENCODERS)
def checkpoint(request, tmp_path_factory):
    return families.build_checkpoint(request.param, tmp_path_factory.mktemp("encoder") / request.param)


def build_model(checkpoint, shards, **values):
    texts = {"en": [shards["train"]], "is": [shards["train"]]}
    settings = VocabularyAdaptationConfig(**values)
    return adapt_vocabulary(load_pretrained(checkpoint, settings), texts, settings, seed=1)


def test_the_kept_layers_compute_what_the_pretrained_encoder_does(checkpoint):
    sentence = families.ENGLISH[0].rstrip(".")
    inputs = transformers.AutoTokenizer.from_pretrained(checkpoint)(sentence, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(checkpoint)(**inputs, output_hidden_states=True)
    model = load_pretrained(checkpoint, VocabularyAdaptationConfig(encoder_layers=2))
    source = torch.tensor(
        [model.vocabulary.to_ids(["<s>", *model.sequence_encoder.tokenize_source(sentence, "en"), END])]
    )
    states = ForwardPass(model.module).encode(source, torch.ones_like(source))
    assert torch.allclose(states, expected.hidden_states[2], atol=2e-3)


def test_the_trimmed_tokenizer_is_lossless_after_saving(checkpoint, shards, tmp_path):
    build_model(checkpoint, shards, pieces=100).save(tmp_path)
    model = Seq2SeqModel.load(tmp_path)
    pieces = model.sequence_encoder.tokenize_source(EDGE_CASE_TEXT, "is")
    assert model.sequence_encoder.decode(pieces) == EDGE_CASE_TEXT and INLINE_TOKENS[0] in pieces
    assert model.vocabulary.token_to_id[UNKNOWN] not in model.vocabulary.to_ids(pieces)
    sentence = '"Hundur" (sér) kött-inn, hest.'
    source = model.sequence_encoder.tokenize_source(sentence, "is")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    if UNKNOWN not in tokenizer.tokenize(sentence):
        assert tokenizer.tokenize(sentence) == source
        assert tokenizer.decode(model.vocabulary.to_ids(source)) == sentence


def test_frozen_parameters_do_not_change_until_unfrozen(checkpoint, shards, tmp_path):
    def find_changed_parts(name, **freeze):
        model = build_model(checkpoint, shards)
        encoder = model.module.get_encoder()
        decoder = model.module.get_decoder()
        parts = {
            "embeddings": model.output_weight,
            "encoder": encoder.layers[0].fc1.weight,
            "decoder": decoder.layers[0].fc1.weight,
        }
        before = {part: weight.clone() for part, weight in parts.items()}
        tiny_model.train_model(model, shards, tmp_path / name, updates=4, freeze=freeze)
        return {part for part, weight in parts.items() if not torch.equal(weight, before[part])}

    assert find_changed_parts("frozen", encoder=4, embeddings=4) == {"decoder"}
    assert find_changed_parts("unfrozen", encoder=3, embeddings=100) == {"encoder", "decoder"}


def test_a_frozen_encoder_runs_once_per_sentence_and_resumes_exactly(
    checkpoint, shards, tmp_path, monkeypatch
):
    encoded = []
    encode = ForwardPass.encode
    run_update = TrainStep.run_update

    def record_rows(self, source, segments, *rest):
        encoded.extend(tuple(row[mask != 0].tolist()) for row, mask in zip(source, segments, strict=True))
        return encode(self, source, segments, *rest)

    def stop_at_update_9(self, batches, update, learning_rate):
        if update == 9:
            raise KeyboardInterrupt
        return run_update(self, batches, update, learning_rate)

    def train(name):
        data = {**shards, "train": shards["dev"], "dev": shards["synthetic"]}
        settings = {"freeze": {"encoder": 100, "embeddings": 100}, "augment": False}
        return tiny_model.flatten_weights(
            tiny_model.train_model(build_model(checkpoint, shards), data, tmp_path / name, **settings)
        )

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ForwardPass, "encode", record_rows)
        patch.setattr(TrainStep, "run_update", stop_at_update_9)
        train("resumed")
    # 16 batches were read, and only copies within one batch are encoded more than once.
    assert len(set(encoded)) <= len(shards["dev"]) and len(encoded) < 3 * len(shards["dev"])
    assert torch.equal(train("resumed"), train("uninterrupted"))
    assert not list(tmp_path.glob("*/*.sqlite"))


def test_the_encoder_has_its_own_learning_rate(checkpoint, shards, tmp_path):
    def measure_change(encoder_rate):
        model = build_model(checkpoint, shards)
        weight = model.module.get_encoder().layers[0].fc1.weight
        before = weight.clone()
        tiny_model.train_model(
            model, shards, tmp_path / str(encoder_rate), updates=1, encoder_rate=encoder_rate
        )
        return (weight - before).norm().item()

    assert measure_change(0.1) == pytest.approx(measure_change(1) / 10, rel=0.01)


def test_pruning_constant_units_preserves_the_log_probabilities(checkpoint, shards, tmp_path):
    model = tiny_model.train_model(build_model(checkpoint, shards), shards, tmp_path / "run", updates=1)
    for stack in (model.module.get_encoder(), model.module.get_decoder()):
        for layer in stack.layers:
            layer.fc1.weight.data[::2] = 0
            layer.fc1.bias.data[::2] = 1
    (stream,) = build_translation_streams([tiny_model.IS_EN], shards["dev"], {}, MixingConfig())
    settings = TrainSettings.parse({"augment": False})
    examples = [
        stream.encode(row, model.sequence_encoder, settings, Random(1)) for row in stream.read(range(8))
    ]
    (batch,) = bucket_by_length(examples, model.sequence_encoder, 10_000)
    expected = compute_log_probabilities(model, batch)
    prune_network(model, {"feed_forward": 32}, shards["train"], seed=1)
    model.save(tmp_path / "pruned")
    pruned = Seq2SeqModel.load(tmp_path / "pruned")
    assert pruned.module.get_encoder().layers[0].fc1.out_features == 32
    assert torch.allclose(compute_log_probabilities(pruned, batch), expected, atol=1e-4)
    with pytest.raises(ThydaError, match="decoder_layers = 3, but the teacher has only 2"):
        prune_network(pruned, {"decoder_layers": 3}, shards["train"], seed=1)


def test_more_layers_than_the_encoder_has_are_rejected(checkpoint):
    with pytest.raises(ThydaError, match=r"adapt\.encoder_layers = 4, but the pretrained encoder has 3"):
        load_pretrained(checkpoint, VocabularyAdaptationConfig(encoder_layers=4))


def test_an_uncased_encoder_is_rejected(tmp_path):
    checkpoint = families.build_checkpoint("bert", tmp_path / "uncased")
    (checkpoint / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    with pytest.raises(ThydaError, match="uncased"):
        load_pretrained(checkpoint)
