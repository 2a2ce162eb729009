"""The blocking work of the LibreTranslate routes, which runs on worker threads."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from thyda.documents.registry import get_document_class
from thyda.errors import ThydaError
from thyda.serve.routes.libretranslate_schemas import (
    DetectedLanguage,
    DoubtfulSentence,
    SentencePair,
    TranslateFileRequest,
    TranslateRequest,
    TranslateResponse,
)
from thyda.text.codec import Direction, filter_directions
from thyda.text.language_id import MAX_DETECTION_CHARACTERS, Detection
from thyda.text.languages import get_language
from thyda.translation.directions import extract_sample
from thyda.translation.report import TranslationReport
from thyda.translation.translator import IN_TARGET_REASON, Translation, Translator

MAX_TEXTS = 10_000
MAX_CHARACTERS = 500_000
# The probability, among the models' languages, above which a text counts as in the target language.
MIN_TARGET_CONFIDENCE = 0.95


def detect_best_language(translator: Translator, q: str | list[str]) -> DetectedLanguage:
    """As in LibreTranslate, a list has one result, for all of its texts."""
    texts = _get_texts(q)
    # Every text contributes to the sample, however long the first one is.
    length = max(MAX_DETECTION_CHARACTERS // len(texts), 100)
    return _to_detected_language(translator.detect(" ".join(text.strip()[:length] for text in texts))[0])


def translate_payload(translator: Translator, payload: TranslateRequest) -> TranslateResponse:
    texts = _get_texts(payload.q)
    translations = _skip_target_language_texts(translator, texts, payload) or translator.translate_texts(
        texts, payload.source_code, payload.target, format=payload.format
    )
    reports = [translation.report for translation in translations]
    fields: dict[str, Any] = {"translatedText": [translation.text for translation in translations]}
    if not payload.source_code:
        fields["detectedLanguage"] = [
            _to_detected_language(translation.detection or Detection(translation.direction.source, 0))
            for translation in translations
        ]
    if payload.alternatives:
        fields["alternatives"] = [[] for _ in texts]
    if payload.sentences:
        fields["sentences"] = list(map(_to_sentence_pairs, translations))
    if any(report.doubtful_sentences for report in reports):
        fields["doubtfulSentences"] = list(map(to_doubtful_sentences, reports))
    if any(report.untranslated for report in reports):
        fields["untranslated"] = [report.untranslated for report in reports]
    if isinstance(payload.q, str):
        fields = {name: values[0] for name, values in fields.items()}
    return TranslateResponse(**fields)


def translate_upload(
    translator: Translator, data: bytes, format: str, payload: TranslateFileRequest
) -> tuple[bytes, TranslationReport]:
    source, target = payload.source_code, payload.target
    if payload.auto_swap:
        document = get_document_class(format).from_bytes(data)
        sample = extract_sample(document.blocks)
        if not any(map(str.isalpha, sample)):
            direction = translator.resolve_direction(source, target, "")
            return data, TranslationReport(direction, untranslated=document.untranslated)
        reverse_directions = filter_directions(translator.directions, target, source)
        if reverse_directions and _is_in_language(translator.detect(sample), target):
            source, target = reverse_directions[0]
        del document
    report = TranslationReport()
    return translator.translate_document(data, format, source, target, report=report), report


def to_doubtful_sentences(report: TranslationReport) -> list[DoubtfulSentence]:
    return [
        DoubtfulSentence(
            source=sentence.source,
            target=sentence.translation,
            doubts=list(sentence.doubts),
            line=sentence.line,
            paragraph=sentence.block_number,
        )
        for sentence in report.doubtful_sentences
    ]


def _get_texts(q: str | list[str]) -> list[str]:
    texts = [q] if isinstance(q, str) else q
    character_count = sum(map(len, texts))
    if len(texts) > MAX_TEXTS or character_count > MAX_CHARACTERS:
        raise ThydaError(
            f"q may have at most {MAX_CHARACTERS:,} characters in {MAX_TEXTS:,} texts, "
            f"got {character_count:,} in {len(texts):,}; send a file instead"
        )
    return texts


def _skip_target_language_texts(
    translator: Translator, texts: Sequence[str], payload: TranslateRequest
) -> list[Translation] | None:
    """`texts` unchanged, in the two cases that LibreTranslate accepts and `Translator` rejects.

    Those are a source that equals the target, and a single text that is detected as the target language.
    """
    target = get_language(payload.target).code
    detection = None
    if payload.source_code:
        if get_language(payload.source_code).code != target or target not in translator.languages:
            return None
    elif len(texts) == 1:
        document = get_document_class(payload.format).from_text(texts[0])
        detections = translator.detect(extract_sample(document.blocks))
        if target not in translator.languages or not _is_in_language(detections, target):
            return None
        detection = detections[0]
    else:
        return None
    direction = Direction(target, target)
    counts = [Counter([IN_TARGET_REASON] if text.strip() else []) for text in texts]
    return [
        Translation(text, direction, [], TranslationReport(direction, untranslated=count), detection)
        for text, count in zip(texts, counts, strict=True)
    ]


def _is_in_language(detections: Sequence[Detection], language: str) -> bool:
    threshold = MIN_TARGET_CONFIDENCE * sum(detection.confidence for detection in detections)
    return detections[0].language == get_language(language).code and detections[0].confidence > threshold


def _to_detected_language(detection: Detection) -> DetectedLanguage:
    return DetectedLanguage(language=detection.language, confidence=round(100 * detection.confidence, 1))


def _to_sentence_pairs(translation: Translation) -> list[SentencePair]:
    return [
        SentencePair(source=sentence.source, target=sentence.translation, doubts=list(sentence.doubts))
        for sentence in translation.sentences
    ]
