from random import Random

import pytest
import toy_corpus

from thyda.corpus.dictionary.glossing import Glosser
from thyda.corpus.dictionary.learning import BilingualLexicon
from thyda.text.dictionary import Dictionary
from thyda.text.special_tokens import TERM_END, TERM_SEPARATOR, TERM_START

ENTRIES = [("house", "hús"), ("bank", "banki"), ("bank", "bakki"), ("ice cream", "rjómaís")]


@pytest.fixture(scope="module")
def lexicon():
    texts = [["The banks sell ice cream."], ["Banki er opinn."] * 50]
    return BilingualLexicon.from_corpora(["en", "is"], [toy_corpus.TRAIN, ENTRIES], texts)


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("is", "köttur", "köttur= cat"),
        ("is", "húsunum", "húsunum= house"),
        ("is", "bankahúsunum", "bankahúsunum= bank house"),
        ("is", "frá Bankahúsi", "frá Bankahúsi"),
        ("en", "Ice cream", "Ice cream= rjómaís"),
        ("en", f"{TERM_START} dog{TERM_SEPARATOR} seppi{TERM_END}", f"{TERM_START} dog= seppi{TERM_END}"),
    ],
)
def test_words_get_their_translations_in_any_form(lexicon, tmp_path, code, text, expected):
    lexicon.build_dictionary(common_words=0).save(tmp_path / "saved")
    assert (
        Dictionary.load(tmp_path / "saved").insert_hints(text, code).replace(TERM_SEPARATOR, "=") == expected
    )


def test_the_sense_is_the_one_that_the_monolingual_text_uses(lexicon):
    assert lexicon.build_dictionary(0).get_entry("bank", "en").translation.lower().startswith("bank")


def test_common_words_get_no_hint(lexicon):
    assert lexicon.build_dictionary(common_words=100).insert_hints("köttur", "is") == "köttur"


def test_glosser_json_keys_are_stable(lexicon):
    assert list(vars(Glosser.from_sides(*lexicon.sides))) == ["code", "lemmas", "translations", "forms"]


def test_a_gloss_is_word_for_word_and_keeps_names(lexicon):
    glosser = Glosser.from_sides(*lexicon.sides)
    assert (
        glosser.gloss_sentence("Old dog sees Zork, 12.", lexicon.build_dictionary(0), Random(1))
        == "Gamall hundur sér Zork, 12."
    )
