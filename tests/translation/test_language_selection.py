"""Refusing languages that no model serves, detecting each text of a batch, and declared languages."""

import sys

import fake_engines
import pytest

from thyda.documents.formats.text import PlainTextDocument
from thyda.errors import ThydaError
from thyda.text import unsupported_language

ENGLISH = "The ferry leaves the harbour when the weather is good enough."
ICELANDIC = "Ferjan fer úr höfninni þegar veðrið er nógu gott."


@pytest.fixture
def translator(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycld2", None)
    return fake_engines.create_translator(fake_engines.add_suffixes)


@pytest.mark.parametrize(
    ("text", "code", "name"),
    [
        ("Der Zug fährt heute leider nicht nach Hamburg.", "de", "German"),
        ("WIR HABEN HEUTE LEIDER GESCHLOSSEN.", "de", "German"),
        ("Jeg vil gerne have noget at drikke efter arbejdet.", "da", "Danish"),
        ("Tað er ikki altíð lætt at vita, hvat ein skal gera.", "fo", "Faroese"),
        ("Nie wiem, gdzie zostawiłem swoje klucze.", "pl", "Polish"),
        ("Завтра утром будет сильный дождь.", "ru", "Russian"),
        ("明日は雨が降るそうです。", "ja", "Japanese"),
    ],
)
def test_unsupported_language_is_refused(translator, text, code, name):
    for target in (None, "en", "is"):
        with pytest.raises(ThydaError, match=f"appears to be in {name}"):
            translator.translate(text, target=target)
    best, *others = translator.detect(text)
    assert best.language == code
    assert sum(detection.confidence for detection in others) < 0.05
    assert translator.translate(text, "en")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "4711",
        "Krzysztof Brzęczyszczykiewicz, Zsófia Szűcs, Nguyễn Thị Hương",
        "Annemieke van der Zwaan",
        "JAN KOWALSKI PIOTR NOWAK",
        "Inés de los Ríos y Quiñones.",
        "Salmo trutta",
        "北京",
        "kubectl get pods",
        "thad er ekki haegt ad fara thangad",
        "Brzęczyszczykiewicz ristarbrotnaði illilega.",
        'He said "je ne sais quoi" and left the room.',
    ],
)
def test_names_and_short_strings_are_not_refused(translator, text):
    translator.translate(text)


def test_ordinary_text_does_not_load_the_classifier(translator, monkeypatch):
    monkeypatch.setattr(unsupported_language, "_load_classifier", None)
    assert [translator.detect(text)[0].confidence > 0.99 for text in (ENGLISH, ICELANDIC)] == [True, True]


@pytest.mark.parametrize("text", ["12345", "Dziękuję bardzo", "qwxz"])
def test_confidence_is_low_without_evidence(translator, text):
    assert translator.detect(text)[0].confidence < 0.5


def test_each_text_of_a_batch_is_detected(translator):
    texts = [ICELANDIC, ENGLISH, "Takk fyrir"]
    assert [result.direction.target for result in translator.translate_texts(texts)] == ["en", "is", "en"]
    results = translator.translate_texts(texts, target="en")
    assert [result.detection.language for result in results] == ["is", "en", "is"]
    assert [result.text == text for result, text in zip(results, texts, strict=True)] == [False, True, False]
    assert results[1].report.untranslated == {"texts already in the target language": 1}
    with pytest.raises(ThydaError, match=r"text 2 of 2: .* German"):
        translator.translate_texts([ENGLISH, "Der Zug fährt heute leider nicht."])


def test_detection_skips_leading_blank_lines(translator):
    assert translator.translate_texts(["\n" * 4000 + ICELANDIC])[0].direction.source == "is"


@pytest.mark.parametrize(
    ("declared", "source", "text", "message"),
    [
        ("sv-SE", None, "Glass", "source language as sv-SE, but the model translates"),
        ("sv-SE", "en", "Glass", "as sv-SE, not en"),
        ("en-GB", None, ICELANDIC, "the text is in Icelandic"),
    ],
)
def test_declared_language_is_checked(translator, monkeypatch, declared, source, text, message):
    monkeypatch.setattr(PlainTextDocument, "source_language", declared)
    with pytest.raises(ThydaError, match=message):
        translator.translate(text, source)


@pytest.mark.parametrize(
    ("declared", "source", "text"),
    [("is-IS", None, "Sale"), ("und", None, ICELANDIC), ("en", "is", "Velkomin")],
)
def test_declared_language_selects_the_direction(translator, monkeypatch, declared, source, text):
    monkeypatch.setattr(PlainTextDocument, "source_language", declared)
    assert translator.translate_texts([text], source)[0].direction.source == "is"
