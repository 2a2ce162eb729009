"""The examples that the model receives, recorded by a forward hook during training."""

import pytest
import tiny_model
import torch
import toy_corpus

from thyda.config.synthetic import MixingConfig
from thyda.config.training import TrainSettings
from thyda.datasets.shards import DOCUMENT, write_shards
from thyda.errors import ThydaError
from thyda.recipe.training_tasks import train_denoising
from thyda.text.noise import SpanNoise
from thyda.text.special_tokens import BACKTRANSLATED, END, MASK, PAD

ICELANDIC = dict(toy_corpus.PAIRS)


def record_inputs(model):
    """Return a function that lists (source tokens, decoder tokens) for each training row so far."""
    sources = []
    targets = []

    def create_hook(rows):
        def hook(_, inputs):
            if torch.is_grad_enabled():
                token_rows = ([model.vocabulary.tokens[i] for i in row] for row in inputs[0].tolist())
                rows.extend([token for token in row if token != PAD] for row in token_rows)

        return hook

    model.module.get_encoder().embed_tokens.register_forward_pre_hook(create_hook(sources))
    model.module.get_decoder().embed_tokens.register_forward_pre_hook(create_hook(targets))
    return lambda: list(zip(sources, targets, strict=True))


def train_and_record(subwords, shards, directory, mixing, **overrides):
    """(is synthetic, source tokens, source text, target text) for each row."""
    model = tiny_model.create_model(subwords)
    get_rows = record_inputs(model)
    tiny_model.train_model(
        model, shards, directory, mixing=mixing, **{"updates": 60, "augment": False, **overrides}
    )
    decode = model.sequence_encoder.decode
    synthetic = {english for english, _ in toy_corpus.UNPAIRED}
    return [
        (decode(target) in synthetic, source, decode(source), decode(target)) for source, target in get_rows()
    ]


def test_synthetic_rows_are_tagged_noised_and_twice_as_frequent_as_authentic_rows(subwords, shards, tmp_path):
    rows = train_and_record(subwords, shards, tmp_path, MixingConfig())
    synthetic = [row for row in rows if row[0]]
    assert len(synthetic) / len(rows) == pytest.approx(2 / 3, abs=0.02)
    for is_synthetic, tokens, source, target in rows:
        assert (tokens[-2:] == [BACKTRANSLATED, END]) == is_synthetic
        assert is_synthetic or (source == ICELANDIC[target] and MASK not in tokens)
    assert sum(tokens.count(MASK) for _, tokens, _, _ in synthetic) / (5 * len(synthetic)) == pytest.approx(
        0.09, abs=0.02
    )
    assert all(set(source.split()) <= set(ICELANDIC[target].split()) for _, _, source, target in synthetic)
    # There are only 200 synthetic pairs, so they repeat, each time with different noise.
    assert len({target for *_, target in synthetic}) == len(toy_corpus.UNPAIRED)
    assert len({tuple(tokens) for _, tokens, _, _ in synthetic}) > 3 * len(toy_corpus.UNPAIRED)


def test_tag_noise_and_ratio_follow_the_settings(subwords, shards, tmp_path):
    rows = train_and_record(
        subwords, shards, tmp_path, MixingConfig.parse({"ratio": "3:1", "tag": False, "noise": False})
    )
    assert sum(row[0] for row in rows) / len(rows) == pytest.approx(1 / 4, abs=0.02)
    assert all(
        BACKTRANSLATED not in tokens and source == ICELANDIC[target] for _, tokens, source, target in rows
    )


def test_a_style_tag_is_added_only_to_matching_corpora(subwords, shards, tmp_path):
    corpora = [("sagas", 100), ("news", len(toy_corpus.TRAIN) - 100)]
    data = {**shards, "train": write_shards(tmp_path / "pairs", ["en", "is"], toy_corpus.TRAIN, corpora)}
    rows = train_and_record(subwords, data, tmp_path / "run", None, styles={"saga*": "archaic"})
    sagas = {english for english, _ in toy_corpus.TRAIN[:100]}
    tagged = {target for _, tokens, _, target in rows if tokens[-2:] == ["<style:archaic>", END]}
    assert tagged and tagged == sagas & {target for *_, target in rows}
    with pytest.raises(ThydaError, match="the style pattern 'poems' matches none"):
        train_and_record(subwords, data, tmp_path / "other", None, styles={"poems": "verse"})


def test_subword_dropout_changes_the_pieces_but_not_the_text(subwords, shards, tmp_path):
    rows = train_and_record(subwords, shards, tmp_path, None, subword_dropout=0.1, updates=10)
    assert all(source == ICELANDIC[target] for _, _, source, target in rows)
    assert sum(tokens[:-1] != subwords.tokenize(source) for _, tokens, source, _ in rows) > len(rows) / 2


def test_denoising_reconstructs_consecutive_sentences_from_one_document(subwords, shards, tmp_path):
    sentences = [english for english, _ in toy_corpus.TRAIN[:90]]
    text = write_shards(
        tmp_path / "text",
        ["en", DOCUMENT],
        [(sentence, str(index // 3)) for index, sentence in enumerate(sentences)],
    )
    model = tiny_model.create_model(subwords)
    get_rows = record_inputs(model)
    arguments = (TrainSettings.parse(tiny_model.SETTINGS), SpanNoise(), tiny_model.create_context(tmp_path))
    train_denoising(model, {"en": [text]}, shards["dev"], *arguments)
    documents = [" ".join(sentences[start : start + 3]) for start in range(0, 90, 3)]
    targets = [model.sequence_encoder.decode(target) for _, target in get_rows()]
    assert all(any(target in document for document in documents) for target in targets)
    assert {target.count(".") for target in targets} == {1, 2, 3}
    assert all(MASK in source and MASK not in target for source, target in get_rows())
