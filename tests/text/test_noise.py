from random import Random

import pytest

from thyda.text import special_tokens
from thyda.text.augment import Augmentation
from thyda.text.noise import SpanNoise, WordNoise
from thyda.text.special_tokens import MASK, TERM_END, TERM_SEPARATOR, TERM_START

WORD_COUNT = 2000
# Two pieces a word, so that noise on pieces would be caught.
PIECES = [piece for number in range(WORD_COUNT) for piece in (f"▁{number}", f"+{number}")]


def get_word_numbers(pieces):
    pieces = [piece for piece in pieces if piece != MASK]
    assert [piece[1:] for piece in pieces[::2]] == [piece[1:] for piece in pieces[1::2]]
    return [int(piece[1:]) for piece in pieces[::2]]


def test_shuffling_moves_whole_words_less_than_k_positions():
    numbers = get_word_numbers(WordNoise(drop=0, mask=0).apply(PIECES, Random(1)))
    assert sorted(numbers) == list(range(WORD_COUNT))
    assert max(abs(index - number) for index, number in enumerate(numbers)) == 2


def test_words_are_dropped_and_masked_at_their_rates():
    noised = WordNoise(drop=0.1, mask=0.2).apply(PIECES, Random(1))
    assert noised.count(MASK) / WORD_COUNT == pytest.approx(0.9 * 0.2, abs=0.03)
    assert len(get_word_numbers(noised)) / WORD_COUNT == pytest.approx(0.9 * 0.8, abs=0.03)


def test_one_word_always_survives_dropout():
    assert all(WordNoise(drop=0.99, mask=0).apply(["▁a"], Random(seed)) == ["▁a"] for seed in range(20))


def test_span_masking_has_the_configured_rate_and_mean_length():
    noised = SpanNoise().apply([PIECES], Random(1))
    visible = get_word_numbers(noised)
    assert visible == sorted(visible)
    assert WORD_COUNT - len(visible) == pytest.approx(0.35 * WORD_COUNT, abs=1)
    assert 0.35 * WORD_COUNT / noised.count(MASK) == pytest.approx(3.5, abs=0.4)


def test_sentences_are_shuffled_whole():
    sentences = [PIECES[start : start + 4] for start in range(0, 40, 4)]
    noised = SpanNoise(mask=0).apply(sentences, Random(1))
    regrouped = [noised[start : start + 4] for start in range(0, 40, 4)]
    assert regrouped != sentences
    assert sorted(regrouped) == sorted(sentences)


def apply_augmentation(
    augmentation, source="Þórður sá hestinn.", target="Þórður saw the horse.", terms=None, seed=1
):
    settings = Augmentation.parse({**Augmentation.parse(False).model_dump(), augmentation: 1})
    return settings.apply(source, target, "is", terms or {}, Random(seed))


@pytest.mark.parametrize(
    ("augmentation", "expected"),
    [
        ("upper_case", ("ÞÓRÐUR SÁ HESTINN.", "ÞÓRÐUR SAW THE HORSE.")),
        ("title_case", ("Þórður Sá Hestinn.", "Þórður saw the horse.")),
        ("no_final_punctuation", ("Þórður sá hestinn", "Þórður saw the horse")),
        ("plain_letters", ("Thordur sa hestinn.", "Þórður saw the horse.")),
    ],
)
def test_surface_augmentations(augmentation, expected):
    assert apply_augmentation(augmentation) == expected


def test_typo_changes_one_source_word_and_no_name():
    source, target = apply_augmentation("typos")
    assert source.startswith("Þórður sá h") and source != "Þórður sá hestinn."
    assert target == "Þórður saw the horse."


def test_placeholder_replaces_aligned_words_on_both_sides():
    source, target = apply_augmentation("protected_spans")
    assert source[0] in special_tokens.PLACEHOLDERS
    assert (source[1:], target) == (" sá hestinn.", f"{source[0]} saw the horse.")


def test_tags_wrap_a_word_and_its_translation():
    source, target = apply_augmentation("inline_tags", "sá hestinn", "saw the horse", {"hestinn": "horse"})
    number = special_tokens.TAG_OPEN.index(source[3])
    opening, closing = special_tokens.TAG_OPEN[number], special_tokens.TAG_CLOSE[number]
    assert (source, target) == (f"sá {opening}hestinn{closing}", f"saw the {opening}horse{closing}")


def test_a_glossary_term_is_given_in_a_form_that_the_target_inflects():
    source, target = apply_augmentation("glossary_terms", "saw the horse", "sá hestinn", {"horse": "hestur"})
    assert source == f"saw the {TERM_START} horse{TERM_SEPARATOR} hestur{TERM_END}"
    assert target == "sá hestinn"
