import pickle
from random import Random
from statistics import fmean

import pytest
import toy_corpus
from hypothesis import example, given, settings
from hypothesis import strategies as st

from thyda.datasets.subword_training import create_vocabulary
from thyda.text import special_tokens
from thyda.text.codec import Direction, SequenceEncoder
from thyda.text.pretokens import detokenize, pretokenize

ESCAPES = [special_tokens.ESCAPED_WORD_START, special_tokens.ESCAPED_JOINER]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters=ESCAPES), max_size=40)


@pytest.fixture(scope="module")
def encoder(subwords):
    return SequenceEncoder(
        create_vocabulary(subwords, "mbart25", ["en", "is"]), "mbart25", {"en": "en_EN", "is": "is_IS"}
    )


@settings(derandomize=True, max_examples=200, deadline=None)
@given(text=TEXT, dropout=st.sampled_from([0, 0.3]))
@example(text="  12 m², ½ kg… 🌠 ™ Łódź ▁x\tﬁ\u00a0 ", dropout=0.3)
def test_encoding_round_trips(encoder, text, dropout):
    ids = encoder.vocabulary.to_ids(encoder.tokenize_source(text, "is", dropout, Random(1)))
    assert encoder.decode(encoder.vocabulary.tokens[token_id] for token_id in ids) == text


def test_text_that_looks_like_a_control_token_is_text(encoder):
    text = "</s> is_IS <bt> <mask> <pad>"
    pieces = encoder.tokenize_source(text, "en")
    assert encoder.vocabulary.special_tokens.isdisjoint(pieces)
    assert encoder.decode(pieces) == text


def test_each_inline_token_is_one_piece(subwords):
    assert all(subwords.tokenize(f"dog{token}") == ["▁dog", token] for token in special_tokens.INLINE_TOKENS)


def test_merging_agrees_with_sentencepiece(subwords):
    for word in ["þröstur", "hundurinn", "chasesfinds", "gamallhestur"]:
        assert list(subwords.trace_bpe_merges(f"▁{word}")[-1]) == subwords.tokenize(word)


def test_dropout_splits_as_much_as_sentencepieces_own(subwords):
    texts = [text for pair in toy_corpus.TRAIN for text in pair]
    rng = Random(1)
    actual = fmean(len(subwords.sample_pieces(text, 0.1, rng)) for text in texts)
    expected = fmean(
        map(len, subwords.processor.encode(texts, enable_sampling=True, alpha=0.1, nbest_size=-1))
    )
    assert actual == pytest.approx(expected, rel=0.04)
    assert actual > 1.2 * fmean(len(subwords.tokenize(text)) for text in texts)


def test_dropout_depends_only_on_the_given_generator(subwords):
    text = toy_corpus.TRAIN[0][1]
    samples = [subwords.sample_pieces(text, 0.3, Random(seed)) for seed in range(8)]
    copy = pickle.loads(pickle.dumps(subwords))
    assert [copy.sample_pieces(text, 0.3, Random(seed)) for seed in range(8)] == samples
    assert len(set(map(tuple, samples))) > 1


def test_unknown_language_tag_raises(encoder):
    with pytest.raises(Exception, match="de_DE is not in"):
        SequenceEncoder(encoder.vocabulary, "mbart25", {"de": "de_DE"})
    with pytest.raises(Exception, match="no language tag for 'de'"):
        encoder.build_decoder_prefix(Direction("en", "de"))


@pytest.mark.parametrize(
    ("code", "text", "tokens"),
    [
        ("en", "Don't go, Mr. Fox!", "Do ￭n't go ￭, Mr. Fox ￭!"),
        ("is", "Hann kom t.d. „í gær“.", "Hann kom t.d. „ ￭í gær ￭“ ￭."),
    ],
)
def test_pretokenisation_splits_as_the_paper_did(code, text, tokens):
    assert pretokenize(text, code) == tokens


@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=TEXT, code=st.sampled_from(["en", "is"]))
@example(text="a ￭b,  kl. 14.30 – 1.000,5 kr.", code="is")
def test_pretokenisation_is_reversible(text, code):
    assert detokenize(pretokenize(text, code)) == text
