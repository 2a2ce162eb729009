import re
import subprocess
import sys

import pytest

from thyda.errors import ThydaError
from thyda.text.language_id import UNKNOWN_LANGUAGE, detect_language, identify_language, run_cld2
from thyda.text.languages import ICELANDIC, PROFILES, Language, get_language
from thyda.text.sentences import split_sentences


@pytest.mark.parametrize("code", ["is", "IS", " isl", "is-IS", "is_IS", "Icelandic"])
def test_code_variants_resolve_to_one_profile(code):
    assert get_language(code) is ICELANDIC


def test_other_languages_get_a_generic_profile():
    assert (get_language("FO").code, get_language("fo").alphabet) == ("fo", "")


def test_profile_selects_the_sentence_splitter(monkeypatch):
    text = "Hann hitti m.a. Jón. Svo fór hann."
    monkeypatch.setitem(PROFILES, "fo", Language("fo", "Faroese", "fao", sentence_splitter="mideind"))
    monkeypatch.setitem(sys.modules, "sentencex", None)
    assert split_sentences(text, "fo") == ["Hann hitti m.a. Jón.", "Svo fór hann."]


def test_cld2_reports_control_characters_as_unknown():
    assert run_cld2("Save the \x85\x01 file", ["en"]) == (False, [(UNKNOWN_LANGUAGE, 0)])


def test_invalid_code_raises():
    with pytest.raises(ThydaError, match="not a language code"):
        get_language("corpus.tsv")


def test_small_number_words_are_in_order():
    icelandic = "einn tveir þrír fjórir fimm sex sjö átta níu tíu ellefu tólf"
    english = "one two three four five six seven eight nine ten eleven twelve"
    for code, words in (("is", icelandic), ("en", english)):
        assert all(
            re.fullmatch(*pattern_and_word)
            for pattern_and_word in zip(get_language(code).numbers.small, words.split(), strict=True)
        )


def test_profiles_and_cleaning_settings_import_without_polars():
    code = "import sys, thyda.corpus.cleaning.settings; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("code", "name"), [("sq", "Albanian"), ("he", "Hebrew"), ("kab", "kab")])
def test_a_language_with_no_profile_has_a_name(code, name):
    assert get_language(code).name == name


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("sq", "Ruaje"),
        ("he", "שמור את הקובץ"),
        ("nb", "Filen kunne ikke lagres"),
        ("zh", "驗證失敗的嘗試次數過多"),
        ("kab", "Sekles afaylu"),
    ],
)
def test_language_without_word_counts_is_distinguished_from_english(code, text):
    assert detect_language(text, ["en", code])[0].language == code
    assert detect_language("Save the file", ["en", code])[0].language == "en"


def test_legacy_cld2_codes_are_mapped():
    assert identify_language("שמור את הקובץ בתיקייה הזאת", "he") == "he"
    assert identify_language("Save the file in this directory, please", "he") == "en"
