"""An output layer restricted to the target language's tokens."""

from itertools import chain

import pytest
import toy_corpus
from random_models import DIRECTIONS, save_random_model

from thyda.errors import ThydaError
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.model.manifest import ENGINE_DIRECTORY, SHORTLIST_FILE
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.shortlist import build_vocabulary_map
from thyda.text.special_tokens import BACKTRANSLATED, INLINE_TOKENS, MASK, UNKNOWN
from thyda.training.export import export, sample_sentences

EN_IS, IS_EN = DIRECTIONS
LAYOUTS = [("bart", "t5"), ("mbart", "mbart50"), ("mbart", "thyda"), ("marian", "marian-tagged")]


@pytest.fixture(scope="module")
def texts(shards):
    return {language: [shards["train"]] for language in EN_IS}


@pytest.fixture(scope="module", params=LAYOUTS, ids="-".join)
def directory(request, subwords, shards, texts, tmp_path_factory):
    """A model in `model`, and its exports in `unrestricted` and `restricted`."""
    directory = tmp_path_factory.mktemp("shortlist")
    seq2seq = Seq2SeqModel.load(save_random_model(subwords, directory / "model", *request.param))
    # These would be the most probable tokens if they were not suppressed.
    seq2seq.module.final_logits_bias[0, seq2seq.vocabulary.to_ids([MASK, BACKTRANSLATED, UNKNOWN])] = 5
    seq2seq.save(directory / "model")
    samples = sample_sentences(shards["dev"])
    export(directory / "model", directory / "unrestricted", "float32", samples)
    export(directory / "model", directory / "restricted", "float32", samples, texts, shortlist=0.9)
    return directory


def parse_rules(text):
    return {
        key: set(tokens.split(" ")) for key, tokens in (line.split("\t") for line in text.split("\n")[:-1])
    }


def read_rules(model):
    return parse_rules((model / ENGINE_DIRECTORY / SHORTLIST_FILE).read_text(encoding="utf-8"))


def list_sources(generator):
    pairs = [
        (direction, row[index]) for row in toy_corpus.TEST[:3] for index, direction in enumerate(DIRECTIONS)
    ]
    return [(direction, generator.encode_sources([text], direction)) for direction, text in pairs]


@pytest.mark.parametrize(
    "search", [DecodingOptions(1), DecodingOptions(3), DecodingOptions(2, block_repeats=True)], ids=repr
)
def test_output_is_restricted_and_independent_of_earlier_batches(directory, search):
    rules = read_rules(directory / "restricted")
    generator = SequenceGenerator.load(directory / "restricted", "cpu", threads=1)
    for direction, sources in list_sources(generator):
        (output,) = generator.generate(sources, direction, search)
        fresh_generator = SequenceGenerator.load(directory / "restricted", "cpu", threads=1)
        assert [output] == fresh_generator.generate(sources, direction, search)
        allowed = set(chain(*(rules.get(token, ()) for token in ["", *sources[0]])))
        assert set(sources[0]) <= allowed < set(generator.sequence_encoder.vocabulary.tokens)
        assert set(output) <= allowed - {MASK, BACKTRANSLATED, UNKNOWN}
        if search.block_repeats:
            assert len(set(zip(output, output[1:], output[2:], strict=False))) == max(0, len(output) - 2)


def test_scoring_and_sampling_use_the_whole_vocabulary(directory):
    unrestricted, restricted = (
        SequenceGenerator.load(directory / name, "cpu", seed=1) for name in ("unrestricted", "restricted")
    )
    rules = read_rules(directory / "restricted")
    sources = unrestricted.encode_sources([toy_corpus.TEST[0][0]], EN_IS)
    excluded = set(unrestricted.sequence_encoder.vocabulary.tokens).difference(
        *(rules.get(key, ()) for key in ["", *sources[0]])
    )
    targets = [sorted(excluded)[:10]]
    restricted.generate(sources, EN_IS, DecodingOptions(1))
    (expected,) = unrestricted.score_tokens(sources, targets, EN_IS)
    assert restricted.score_tokens(sources, targets, EN_IS) == [pytest.approx(expected, abs=1e-4)]
    restricted.generate(sources, EN_IS, DecodingOptions(1))
    assert excluded.intersection(
        chain(*restricted.generate(sources * 20, EN_IS, DecodingOptions(sample=True)))
    )


def test_each_language_tag_allows_its_target_language(subwords, texts, tmp_path):
    sequence_encoder = Seq2SeqModel.load(save_random_model(subwords, tmp_path, "bart")).sequence_encoder
    rules = parse_rules(build_vocabulary_map(sequence_encoder, DIRECTIONS, texts, coverage=1))
    english, icelandic = (
        {
            token
            for row in toy_corpus.TRAIN
            for token in sequence_encoder.tokenize_target(row[index], language)
        }
        for index, language in enumerate(EN_IS)
    )
    assert icelandic <= rules[""] | rules["<2is>"]
    assert english <= rules[""] | rules["<2en>"]
    assert rules["<2is>"] and not rules["<2is>"] & english
    assert {*INLINE_TOKENS, "<0xFF>", "ð", "<2is>"} <= rules[""]


def test_exporting_again_keeps_the_shortlist(subwords, texts, tmp_path):
    model = save_random_model(subwords, tmp_path / "model", "bart")
    export(model, model, texts=texts, shortlist=0.9)
    export(model, tmp_path / "copy")
    assert read_rules(tmp_path / "copy") == read_rules(model)


def test_missing_text_and_invalid_coverage_are_rejected(subwords, texts, tmp_path):
    model = save_random_model(subwords, tmp_path, "bart")
    with pytest.raises(ThydaError, match="none in is"):
        export(model, model, texts={"en": texts["en"]}, shortlist=0.9)
    with pytest.raises(ThydaError, match="at most 1"):
        export(model, model, texts=texts, shortlist=99.9)
