"""The input of a model that was trained with preceding sentences as context."""

import fake_engines
import pytest


@pytest.fixture
def translator():
    return fake_engines.create_translator(fake_engines.copy_source, context_sentence_count=2)


def test_each_sentence_is_translated_once_with_its_context(translator, monkeypatch):
    monkeypatch.setattr("thyda.translation.translator.MAX_CHUNK_BLOCKS", 1)
    text = "Anna came. She sat.\nShe left. She sat.\n\nRain fell."
    assert translator.translate(text, "en") == text
    engine = translator.engine
    assert sorted(zip(engine.received_texts, engine.received_contexts, strict=True)) == [
        ("Anna came.", ""),
        ("Rain fell.", ""),
        ("She left.", "Anna came. She sat."),
        ("She sat.", "Anna came."),
        ("She sat.", "She sat. She left."),
    ]


def test_context_is_not_shared_between_texts(translator):
    results = translator.translate_texts(["Anna came.", "", "She sat."], "en")
    assert [result.text for result in results] == ["Anna came.", "", "She sat."]
    assert set(translator.engine.received_contexts) == {""}


def test_long_context_is_truncated_before_the_sentence(translator):
    lines = [
        " ".join(f"{word} and {n}" for n in range(20)).capitalize() + "." for word in ("red", "old", "big")
    ]
    assert list(translator.translate_lines(lines, "en")) == lines
    generator = translator.generator
    (source,) = generator.encode_sources(lines[:1], translator.resolve_direction("en"), [lines * 5])
    assert len(source) <= generator.manifest.positions
    decoded = generator.sequence_encoder.decode(source)
    assert decoded.startswith(lines[0])
    assert decoded.endswith(lines[2])
