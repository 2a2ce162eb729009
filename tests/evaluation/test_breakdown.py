"""The sample sentences are model-written."""

import json
from dataclasses import asdict

import pytest
import sacrebleu

from thyda.errors import ThydaError
from thyda.evaluation.breakdown import break_down
from thyda.evaluation.error_checks import Example, find_changed_numbers, find_wrong_language
from thyda.evaluation.names import NameChecker
from thyda.evaluation.robustness import measure_robustness, perturb_sources
from thyda.text.codec import Direction

EN_IS = Direction("en", "is")
DE_FR = Direction("de", "fr")
PAIRS = [
    ("The ship brought 1,250 tonnes of cod.", "Skipið kom með 1.250 tonn af þorski."),
    ("We spoke to Anna about the weather.", "Við töluðum við Önnu um veðrið."),
    (
        "The children walked home from school together because the bus never came.",
        "Börnin gengu saman heim úr skólanum af því að strætisvagninn kom aldrei.",
    ),
    ("She has 3 horses in Norway.", "Hún á þrjá hesta í Noregi."),
]
SOURCES, REFERENCES = map(list, zip(*PAIRS, strict=True))
TRANSLATIONS = [
    "Skipið kom með 1.520 tonn af þorski.",
    "Við töluðum við hana um veðrið.",
    SOURCES[2],
    "Hún á 3.",
]


def test_injected_errors_are_reported_with_line_numbers():
    numbers, names, language = break_down(SOURCES, TRANSLATIONS, REFERENCES, EN_IS).faults
    assert (numbers.rate, numbers.reference_rate) == (0.25, 0)
    assert numbers.examples == [Example(1, ["1,250", "1.520"])]
    assert (language.rate, language.examples) == (0.25, [Example(3, ["untranslated"])])
    # The reference has no "Norway" either.
    assert (names.rate, names.reference_rate, names.own_rate) == (0.5, 0.25, 0.25)
    assert names.examples == [Example(2, ["Anna"])]


def test_each_subset_is_scored_on_its_own_lines():
    breakdown = break_down(SOURCES, TRANSLATIONS, REFERENCES, EN_IS, ["sea", "land", "land", "land"])
    assert [(subset.name, subset.lines) for subset in breakdown.domains] == [("land", 3), ("sea", 1)]
    assert [(subset.name, subset.lines) for subset in breakdown.lengths] == [
        ("1–9 words", 3),
        ("10–19 words", 1),
    ]
    assert breakdown.domains[0].chrf == pytest.approx(
        sacrebleu.corpus_chrf(TRANSLATIONS[1:], [REFERENCES[1:]]).score
    )
    assert breakdown.lengths[1].length_ratio == len(TRANSLATIONS[2]) / len(REFERENCES[2])
    assert json.loads(json.dumps(asdict(breakdown))) == asdict(breakdown)


def test_blank_lines_are_in_no_subset_and_empty_translations_score_zero():
    breakdown = break_down(["", SOURCES[0]], ["", ""], ["", REFERENCES[0]], EN_IS, ["", "sea"])
    assert [
        (subset.lines, subset.chrf, subset.length_ratio) for subset in breakdown.domains + breakdown.lengths
    ] == [(1, 0, 0)] * 2


@pytest.mark.parametrize("columns", [([], [], []), (SOURCES, TRANSLATIONS[1:], REFERENCES)])
def test_unequal_or_empty_lists_raise(columns):
    with pytest.raises(ThydaError, match="equal length"):
        break_down(*columns, EN_IS)


@pytest.mark.parametrize(
    ("name", "form", "is_kept"),
    [
        ("Guðmundur", "Guðmundi", True),
        ("Anna", "Önnu", True),
        ("Björn", "Birni", True),
        ("Hörður", "Harðar", True),
        ("Jón", "Jóns", True),
        ("Eva", "Evu", True),
        ("Jónsson", "Jónssyni", True),
        ("Thorsteinn", "Þorsteini", True),
        ("Reykjavik", "Reykjavíkur", True),
        ("Guðmundur", "Gunnari", False),
        ("Hansen", "Hinsen", False),
    ],
)
def test_a_name_may_be_inflected_in_either_language(name, form, is_kept):
    english = f"We wrote to {name}."
    icelandic = f"Við skrifuðum {form}."
    for source, translation, direction in (english, icelandic, EN_IS), (icelandic, english, EN_IS.reverse):
        assert (
            not NameChecker([source], [translation], direction).find_missing_names(source, translation)
        ) == is_kept


def test_capitalised_words_that_the_references_translate_are_not_names():
    sources = ["Der Hund von Keller bellt.", "Keller ruft den Hund."]
    names = NameChecker(sources, ["Le chien de Keller aboie.", "Keller appelle le chien."], DE_FR)
    assert names.find_missing_names(sources[1], "Il appelle le chien.") == ["Keller"]


GERMAN = "Die Kinder sind zusammen nach Hause gegangen, weil der Bus heute leider nicht gekommen ist."
FRENCH = "Les enfants sont rentrés ensemble à la maison parce que le bus n'est jamais arrivé."


@pytest.mark.parametrize(
    ("source", "translation", "direction", "expected"),
    [
        (SOURCES[2], "They went back on foot.", EN_IS, ["untranslated"]),
        (SOURCES[2], FRENCH, EN_IS, ["fr"]),
        ("See www.example.org/news, New York Times", "Sjá www.example.org/news, New York Times", EN_IS, []),
        (GERMAN, FRENCH, DE_FR, []),
        (SOURCES[2], GERMAN, Direction("en", "de"), []),
        (GERMAN, GERMAN, DE_FR, ["untranslated"]),
        (GERMAN, SOURCES[2], DE_FR, ["en"]),
        (SOURCES[2], "孩子们一起从学校走回家，因为公共汽车一直没有来。" * 2, Direction("en", "zh"), []),
        (GERMAN, FRENCH, Direction("de", "qqq"), []),
    ],
)
def test_wrong_language(source, translation, direction, expected):
    assert find_wrong_language(source, translation, direction) == expected


def test_numbers_are_compared_by_value_in_languages_without_a_profile():
    assert find_changed_numbers("Es kostet 1.250,50 Euro.", "Cela coûte 1 250,50 euros.", DE_FR) == []
    assert find_changed_numbers("Es kostet 125 Euro.", "Cela coûte 152 euros.", DE_FR) == ["125", "152"]


def test_perturbations_do_not_depend_on_other_lines():
    perturbed = perturb_sources(REFERENCES, "is")
    assert perturbed["missing accents"][0] == "Skipid kom med 1.250 tonn af thorski."
    assert all(noisy != line for noisy, line in zip(perturbed["typos"], REFERENCES, strict=True))
    assert perturb_sources(REFERENCES[2:], "is")["typos"] == perturbed["typos"][2:]
    assert perturb_sources(["Déjà vu, мой"], "fr")["missing accents"] == ["Deja vu, мой"]


def test_robustness_ignores_case_and_omits_no_op_perturbations():
    reference_by_source = {source.lower(): reference for source, reference in PAIRS}

    def translate_lines(lines):
        return [reference_by_source.get(line.lower(), "?").upper() for line in lines]

    capitals, typos = measure_robustness(translate_lines, SOURCES, REFERENCES, REFERENCES, EN_IS)
    assert (capitals.name, capitals.lines, capitals.chrf) == ("capitals", 4, 100)
    assert (typos.name, typos.clean_chrf) == ("typos", 100) and typos.chrf < 5
