"""Adapting each family of pretrained model."""

import families
import pytest
import tiny_model
import torch
import toy_corpus
import transformers

from thyda.config.model import VocabularyAdaptationConfig
from thyda.errors import ThydaError
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.modeling.pretrained import load_pretrained
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.modeling.vocabulary_adaptation import adapt_vocabulary
from thyda.text import special_tokens
from thyda.text.codec import Direction
from thyda.training import export as exporting
from thyda.training.export import export, sample_sentences
from thyda.translation.translator import Translator

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")
EN_IS = Direction("en", "is")
SENTENCES = [*families.ENGLISH[:5], "Quick  lazy ﬁsh: 42?", "Unknown 🌠 here."]
# The tags for English and Icelandic, and the tokenizer's `src_lang` for English.
LANGUAGE_TAGS = {
    "mbart25": ("en_XX", "is_IS", "en_XX"),
    "mbart50": ("en_XX", "is_IS", "en_XX"),
    "m2m100": ("__en__", "__is__", "en"),
    "nllb": ("eng_Latn", "isl_Latn", "eng_Latn"),
    "marian": (None, None, None),
    "marian_tagged": (">>en<<", ">>isl<<", None),
    "t5": ("<2en>", "<2is>", None),
}


@pytest.fixture(scope="module", params=families.FAMILIES)
def checkpoint(request, tmp_path_factory):
    return families.build_checkpoint(request.param, tmp_path_factory.mktemp("checkpoint") / request.param)


def load_adapted_model(directory, shards, **settings):
    texts = {"en": [shards["train"]], "is": [shards["train"]]}
    return adapt_vocabulary(load_pretrained(directory), texts, VocabularyAdaptationConfig(**settings), seed=1)


def test_ids_agree_with_the_familys_own_tokenizer(checkpoint, shards):
    english, icelandic, source_language = LANGUAGE_TAGS[checkpoint.name]
    model = load_adapted_model(checkpoint, shards, trim=False)
    assert (model.manifest.markers.get("en"), model.manifest.markers.get("is")) == (english, icelandic)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    if source_language:
        tokenizer.src_lang = source_language
    tag = ">>isl<< " if checkpoint.name == "marian_tagged" else ""
    for sentence, source in zip(
        SENTENCES, create_generator(model).encode_sources(SENTENCES, EN_IS), strict=True
    ):
        actual = model.vocabulary.to_ids(token for token in source if token != "<2is>")
        assert actual == tokenizer(tag + sentence)["input_ids"]


def test_trimming_keeps_logits_and_the_pairs_scripts(checkpoint, shards):
    original = load_pretrained(checkpoint)
    trimmed = load_adapted_model(checkpoint, shards, pieces=100)
    tokens = trimmed.vocabulary.tokens
    assert any("б" in token for token in original.vocabulary.tokens) and not any(
        "б" in token for token in tokens
    )
    for text in ["Über zebra jumps: 7 Quails!", toy_corpus.TEST[0][1], "".join(special_tokens.INLINE_TOKENS)]:
        for side in (trimmed.vocabulary.source, trimmed.vocabulary.target):
            ids = trimmed.vocabulary.to_ids(side.tokenize(text))
            assert trimmed.sequence_encoder.decode(tokens[token_id] for token_id in ids).strip() == text

    kept = [token for token in tokens if token in original.vocabulary.token_to_id]
    sentence = [*trimmed.sequence_encoder.tokenize_source(families.ENGLISH[0], "en"), special_tokens.END]

    def compute_logits(model):
        ids = torch.tensor([model.vocabulary.to_ids(sentence)])
        return model.module.eval()(input_ids=ids, decoder_input_ids=ids).logits[
            ..., model.vocabulary.to_ids(kept)
        ]

    assert torch.allclose(compute_logits(trimmed), compute_logits(original), atol=1e-5)


def test_the_adapted_model_translates_alike_after_saving_export_and_in_transformers(
    checkpoint, shards, tmp_path
):
    model = load_adapted_model(checkpoint, shards)
    settings = {"updates": 40, "learning_rate": 0.02, "augment": False, "dropout": 0}
    tiny_model.train_model(model, shards, tmp_path / "training", directions=[EN_IS], **settings).save(
        tmp_path / "model"
    )
    loaded = Seq2SeqModel.load(tmp_path / "model")
    assert loaded.manifest.markers == model.manifest.markers
    assert torch.equal(tiny_model.flatten_weights(loaded), tiny_model.flatten_weights(model))

    agreement = export(tmp_path / "model", tmp_path / "model", "float32", sample_sentences(shards["dev"]))
    assert agreement["identical_share"] == 1 and agreement["log_probability_gap"] < 5e-3
    sentence = toy_corpus.TEST[0][0]
    (expected,) = create_generator(model).translate([sentence], EN_IS, DecodingOptions(beam_size=1))
    assert SequenceGenerator.load(tmp_path / "model").translate(
        [sentence], EN_IS, DecodingOptions(beam_size=1)
    ) == [expected]

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "model")
    output = module.generate(**tokenizer(sentence, return_tensors="pt"), max_new_tokens=20)
    transformers_output = tokenizer.decode(output[0], skip_special_tokens=True)
    assert transformers_output and expected.startswith(transformers_output.strip())


@pytest.mark.parametrize("family", ["mbart25", "nllb", "t5"])
def test_a_tokenizer_saved_without_its_sentencepiece_model_gives_the_same_ids(family, tmp_path):
    directory = families.build_checkpoint(family, tmp_path / family)
    before = load_pretrained(directory).vocabulary
    transformers.AutoTokenizer.from_pretrained(directory).save_pretrained(directory)
    for path in directory.glob("*.model"):
        path.unlink()
    after = load_pretrained(directory).vocabulary
    for sentence in SENTENCES:
        assert after.to_ids(after.source.tokenize(sentence)) == before.to_ids(
            before.source.tokenize(sentence)
        )


def test_pickled_weights_load_and_missing_tensors_are_rejected(tmp_path):
    directory = families.build_checkpoint("mbart25", tmp_path / "mbart")
    state = load_pretrained(directory).module.state_dict()
    state = {name: tensor.clone() for name, tensor in state.items()}
    (directory / "model.safetensors").unlink()
    torch.save(state, directory / "pytorch_model.bin")
    assert torch.equal(load_pretrained(directory).output_weight, state["lm_head.weight"])
    torch.save(
        {name: tensor for name, tensor in state.items() if "fc1" not in name}, directory / "pytorch_model.bin"
    )
    with pytest.raises(ThydaError, match="lack 4 tensors"):
        load_pretrained(directory)


def test_an_unknown_language_tag_is_rejected(shards, tmp_path):
    with pytest.raises(ThydaError, match="no language tag 'en_xx'; did you mean 'en_XX'"):
        load_adapted_model(
            families.build_checkpoint("mbart25", tmp_path / "mbart"), shards, markers={"en": "en_xx"}
        )


def test_an_incorrect_export_is_rejected_and_leaves_no_files(toy_model, shards, tmp_path, monkeypatch):
    def load_without_positions(converter, *_, **__):
        module = Seq2SeqModel.load(toy_model).module
        module.config.normalize_before = True
        module.model.encoder.embed_positions.weight.data.zero_()
        return module

    monkeypatch.setattr(exporting._Converter, "load_model", load_without_positions)
    with pytest.raises(ThydaError, match="disagrees with PyTorch"):
        export(toy_model, tmp_path, samples=sample_sentences(shards["dev"]))
    assert not list(tmp_path.iterdir())


def test_the_adapt_command_denoises_then_trains_both_directions(tmp_path):
    toy_corpus.write_files(tmp_path)
    directory = families.build_checkpoint("marian", tmp_path / "marian")
    data = ["train.tsv", "--dev", "dev.tsv", "--monolingual", "is=text.is", "-o", "adapted"]
    overrides = ["--set", "train.updates=3", "--set", "adapt.denoise.train.updates=3"]
    toy_corpus.run_thyda("adapt", directory, *data, *overrides, cwd=tmp_path)
    manifest = Seq2SeqModel.load(tmp_path / "adapted").manifest
    steps = [step["step"] for step in manifest.provenance]
    assert steps == ["pretrained", "retarget", "denoise", "translate", "export"]
    assert manifest.markers == {"en": ">>en<<", "is": ">>is<<"}
    assert Translator(tmp_path / "adapted").directions == [EN_IS, EN_IS.reverse]
