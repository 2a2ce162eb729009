"""Numbers keep their value, and identifiers their characters, for any model output."""

import time

import fake_engines
import pytest
from fake_engines import create_translator

from thyda.text.numbers import localize_number
from thyda.text.sentences import split_sentences
from thyda.translation.quality_checks import QualityIssue

IDENTIFIERS = [
    "2041-11-09",
    "9.12.2033",
    "07/08/2031",
    "06:45:10",
    "2:30 pm",
    "v3.250",
    "version 7.125",
    "clause 12.300",
    "8.4.16",
    "5(b)(ii)",
    "172.116.200.201",
    "fe80::1ff:fe23",
    "0042",
    "0301-13-000871",
    "GB29 NWBK 6016 1331 9268 19",
    "+354 555 0199",
    "0-306-40615-X",
    "INV-2031-0007",
    "204,205,206",
    "-18",
    "$64",
    "12%",
    "6 * 7",
]
RESPONDERS = [
    fake_engines.add_suffixes,
    fake_engines.drop_non_words,
    fake_engines.scramble_words,
    fake_engines.corrupt_tokens,
    lambda text, _: text.replace("0", "").replace("1", "11").replace(".", ","),
]


def translate_with_output(text, output, source="en"):
    (result,) = create_translator(lambda *_: output).translate_texts([text], source)
    return result.text, result.sentences[0].doubts


@pytest.mark.parametrize("supports_placeholders", [False, True])
@pytest.mark.parametrize("respond", RESPONDERS)
def test_identifiers_are_copied_exactly(respond, supports_placeholders):
    translator = create_translator(respond, supports_placeholders)
    for identifier in IDENTIFIERS:
        text = translator.translate(f"They wrote down {identifier} for the clerk.", "en")
        expected = identifier.removeprefix("version ").removeprefix("clause ")
        assert text.count(expected) == 1, text
        assert not any(map(str.isdigit, text.replace(expected, ""))), text


@pytest.mark.parametrize(
    ("source", "number", "expected"),
    [
        ("en", "7,400", "7.400"),
        ("en", "3.75", "3,75"),
        ("en", "-0.125", "-0,125"),
        ("en", "$9,310.40", "$9.310,40"),
        ("en", "1,500–2,500", "1.500–2.500"),
        ("en", "007.5", "007.5"),
        ("is", "7.400", "7,400"),
        ("is", "12.000.000,5", "12,000,000.5"),
        ("is", "110.120.130.140", "110.120.130.140"),
    ],
)
@pytest.mark.parametrize("respond", [fake_engines.copy_source, fake_engines.add_suffixes])
def test_quantity_is_restyled_the_same_way_in_prose_and_alone(respond, source, number, expected):
    translator = create_translator(respond)
    assert translator.translate(number, source) == expected
    assert f" {expected} " in translator.translate(f"alpha beta {number} gamma", source)


@pytest.mark.parametrize(
    "text",
    [
        "We use Python 3.14 here",
        "Read sections 2.100, 2.200 and 2.300 first",
        "Meet me at 9.45 tomorrow",
        "6.2 Scope of work",
        "Upgrade from 1.9 to 1.10 soon",
        "Get version <b>2.500</b> now",
    ],
)
def test_context_marks_a_decimal_as_an_identifier(text):
    assert create_translator(fake_engines.copy_source).translate(text, "en", format="html") == text


def test_numbers_that_differ_only_in_their_separators_are_not_swapped():
    translator = create_translator(fake_engines.add_suffixes)
    assert translator.translate("from 4,500 to 4.500", "en") == "fromur 4.500 tour 4,500"


@pytest.mark.parametrize(
    ("source", "text", "output"),
    [
        ("en", "Come at 2:30 pm.", "Komdu kl. 14.30."),
        ("is", "Komdu kl. 14.30.", "Come at 2:30 pm."),
        ("en", "We have 3 cats.", "Við eigum þrjá ketti."),
        ("is", "Þau eru tuttugu og fimm.", "They are 25 in all."),
        ("en", "It has 1.5 million users.", "Það hefur 1.500.000 notendur."),
        ("is", "Það kostar 40 evrur.", "It will cost 40 euros."),
        ("is", "Það kostar 40 dali.", "It will cost $40."),
        ("en", "It rose by 8%.", "Það hækkaði um 8 prósent."),
    ],
)
def test_equivalent_form_of_a_number_is_accepted(source, text, output):
    assert translate_with_output(text, output, source) == (output, ())


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Come at 2:30 pm.", "Komdu kl. 15.30.", "Komdu kl. 2:30 pm."),
        ("We have 5 cats.", "Við eigum fimmtán 15 ketti.", "Við eigum fimmtán 5 ketti."),
        ("It was -7 there.", "Það var 7 þar.", "Það var -7 þar."),
        ("We have 4 cats.", "Við eigum 4 4 ketti.", "Við eigum 4 ketti."),
        ("We have cats.", "Við eigum 12 ketti.", "Við eigum ketti."),
        ("We lost 2 billion then.", "Við töpuðum 2 milljónum þá.", "Við töpuðum 2 milljónum þá."),
    ],
)
def test_persistently_wrong_number_is_repaired_or_flagged(text, output, expected):
    assert translate_with_output(text, output) == (expected, (QualityIssue.NUMBER_MISMATCH,))


def test_invented_placeholder_is_removed():
    assert translate_with_output("Open it now.", "Opna %s núna.") == (
        "Opna núna.",
        (QualityIssue.ADDED_SPAN,),
    )


def test_omission_in_a_short_sentence_is_flagged():
    assert translate_with_output("Close window", "Loka")[1] == (QualityIssue.MISSING_WORDS,)
    assert translate_with_output("Close the window", "Loka glugga")[1] == ()
    assert translate_with_output("Press {key} to close it", "X11 til að loka")[1] == (
        QualityIssue.MISSING_WORDS,
    )
    assert translate_with_output("Screen saver", "Skjávari")[1] == ()


def test_segment_that_cannot_be_split_is_flagged():
    text = "ab" * 3000
    assert translate_with_output(text, "nei") == (text, (QualityIssue.UNTRANSLATED,))


def test_language_without_a_profile_gets_its_decimal_mark_from_cldr():
    assert localize_number("1,250.5", "en", "de") == "1.250,5"


@pytest.mark.parametrize("word", ["7" * 6000, "3," * 50_000], ids=["integer", "commas"])
def test_huge_number_is_processed_quickly(word):
    start = time.process_time()
    text = f"Sólin skein. Hér er {word} í dag."
    assert len(split_sentences(text, "is")) == 2
    assert word in create_translator(fake_engines.add_suffixes).translate(text, "is")
    assert time.process_time() - start < 3
