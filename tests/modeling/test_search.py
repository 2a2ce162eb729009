"""Thyda's forward pass and search match transformers', for every family."""

from itertools import takewhile

import families
import pytest
import torch
import toy_corpus

from thyda.config.model import VocabularyAdaptationConfig
from thyda.datasets.batching import IGNORE_INDEX, collate_examples, collate_rows
from thyda.datasets.streams import Example
from thyda.inference.engine import NO_REPEAT_NGRAM_SIZE, DecodingOptions
from thyda.modeling.output_layer import compute_log_probabilities
from thyda.modeling.pretrained import load_pretrained
from thyda.modeling.torch_engine import TorchEngine, create_generator
from thyda.modeling.vocabulary_adaptation import adapt_vocabulary
from thyda.text.codec import Direction
from thyda.text.special_tokens import BACKTRANSLATED, END, MASK, PAD, UNKNOWN

EN_IS = Direction("en", "is")
MAX_LENGTH = 20


@pytest.fixture(scope="module", params=[*families.FAMILIES, *families.ENCODERS])
def model(request, shards, tmp_path_factory):
    checkpoint = families.build_checkpoint(
        request.param, tmp_path_factory.mktemp("checkpoint") / request.param
    )
    texts = {"en": [shards["dev"]], "is": [shards["dev"]]}
    result = adapt_vocabulary(load_pretrained(checkpoint), texts, VocabularyAdaptationConfig(), seed=1)
    # With a likelier end token, random weights finish their sentences at different steps.
    result.output_weight.data[result.vocabulary.token_to_id[END]] *= 3
    result.module.eval()
    return result


def build_examples(model):
    sequence_encoder = model.sequence_encoder
    ids = model.vocabulary.to_ids
    return [
        Example(
            ids(sequence_encoder.build_encoder_input(sequence_encoder.tokenize_source(english, "en"), EN_IS)),
            ids(
                [
                    *sequence_encoder.build_decoder_prefix(EN_IS),
                    *sequence_encoder.tokenize_target(icelandic, "is"),
                    END,
                ]
            ),
        )
        for english, icelandic in toy_corpus.DEV[:12]
    ]


def generate_with_transformers(model, search):
    vocabulary = model.vocabulary
    decoder_prefix = model.sequence_encoder.build_decoder_prefix(EN_IS)
    source = torch.tensor(collate_examples(build_examples(model), model.sequence_encoder).source).long()
    output = model.module.generate(
        input_ids=source,
        attention_mask=source != vocabulary.token_to_id[PAD],
        decoder_input_ids=torch.tensor([vocabulary.to_ids(decoder_prefix)] * len(source)),
        decoder_start_token_id=vocabulary.token_to_id[decoder_prefix[0]],
        min_new_tokens=1,
        max_new_tokens=MAX_LENGTH,
        num_beams=search.beam_size,
        no_repeat_ngram_size=NO_REPEAT_NGRAM_SIZE * search.block_repeats,
        suppress_tokens=vocabulary.to_ids([UNKNOWN, PAD, MASK, BACKTRANSLATED]),
    )
    rows = ([vocabulary.tokens[index] for index in row] for row in output[:, len(decoder_prefix) :].tolist())
    return [list(takewhile(lambda token: token != END, row)) for row in rows]


def generate_with_thyda(model, search):
    sources = [
        [model.vocabulary.tokens[index] for index in example.source] for example in build_examples(model)
    ]
    return TorchEngine(model).generate(
        sources, model.sequence_encoder.build_decoder_prefix(EN_IS), search, MAX_LENGTH
    )


@pytest.mark.parametrize(
    "search", [DecodingOptions(1), DecodingOptions(4), DecodingOptions(3, block_repeats=True)], ids=repr
)
def test_search_matches_generate(model, search):
    assert generate_with_thyda(model, search) == generate_with_transformers(model, search)


def test_padded_and_packed_rows_have_the_log_probabilities_of_transformers(model):
    examples = build_examples(model)
    padded = collate_examples(examples, model.sequence_encoder)
    source, decoder_input, labels = (torch.tensor(array).long() for array in padded[:3])
    logits = model.module(source, (source != model.vocabulary.token_to_id[PAD]).long(), decoder_input).logits
    is_predicted = labels != IGNORE_INDEX
    expected = logits.log_softmax(-1)[is_predicted].gather(1, labels[is_predicted][:, None])[:, 0]
    packed = collate_rows([examples[:1], [], examples[1:5], examples[5:]], model.sequence_encoder, 512)
    for batch in (padded, packed):
        assert torch.allclose(compute_log_probabilities(model, batch), expected, atol=1e-3)


def test_sampling_is_determined_by_the_seed(model):
    def sample(seed):
        return create_generator(model, seed).translate(
            [toy_corpus.DEV[0][0]] * 4, EN_IS, DecodingOptions(sample=True)
        )

    assert sample(1) == sample(1) != sample(2)
    assert len(set(sample(1))) > 1
