import pytest

from thyda.text.languages import ENGLISH, ICELANDIC
from thyda.text.morphology import create_morphology, get_lemma_stems, get_word_stems, has_term


@pytest.mark.parametrize(
    ("language", "lemma", "word", "expected"),
    [
        (ICELANDIC, "hestur", "hestinum", True),
        (ICELANDIC, "hestur", "hestafl", False),
        (ENGLISH, "policy", "policies", True),
        (ENGLISH, "it", "its", False),
    ],
)
def test_inflected_form_shares_a_stem_with_its_lemma(language, lemma, word, expected):
    assert bool(get_lemma_stems(lemma, language) & set(get_word_stems(word, language))) == expected


def test_has_term_requires_every_word_in_some_form():
    assert has_term("Ég sá gamlan Hestinn", "gamli hestur")
    assert not has_term("Ég sá hestinn", "gamli hestur")


def test_suffix_rules_give_only_known_lemmas():
    morphology = create_morphology("en", {"stop", "news", "new"})
    lemmas = [morphology.get_lemmas(word, False) for word in ("stopped", "news", "walked")]
    assert lemmas == [["stop"], ["news"], ["walked"]]
