"""Importing a published translation model: self-test, vocabulary trimming and quantized export."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from thyda.config.model import VocabularyAdaptationConfig
from thyda.errors import ThydaError
from thyda.files import atomic_directory, require_empty_directory
from thyda.inference.engine import DecodingOptions
from thyda.modeling.families import ALTERNATIVE_FORMATS, TASK_PREFIX_FORMAT
from thyda.modeling.language_tags import choose_language_tags
from thyda.modeling.pretrained import load_pretrained
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.modeling.vocabulary_adaptation import trim_vocabulary
from thyda.progress import log_info
from thyda.text.codec import Direction
from thyda.text.formats import FORMATS, SOURCE_TAG_SLOT, TARGET_TAG_SLOT
from thyda.text.word_counts import has_counts, iter_frequencies
from thyda.training.export import export
from thyda.training.memory import release_freed_memory
from thyda.translation.self_test import diagnose_failure, select_samples


@dataclass(frozen=True)
class ImportRequest:
    # A hub name or a directory.
    model: str | Path
    # Directions that fail the self-test are dropped.
    directions: Sequence[Direction]
    # The user's sentences by language, for vocabulary trimming and the self-test.
    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    settings: VocabularyAdaptationConfig = field(default_factory=VocabularyAdaptationConfig)
    quantization: str = "int8"
    # The minimum per language for trimming. Less text would omit pieces that the model must generate.
    min_words: int = 1_000_000


def import_model(request: ImportRequest, output: Path) -> list[Direction]:
    """Atomically write a model directory to `output`, and return its directions."""
    require_empty_directory(output)
    samples = {
        direction.source: select_samples(direction.source, request.texts) for direction in request.directions
    }
    model = load_pretrained(request.model, request.settings)
    _choose_working_format(model, request, samples)
    model = trim_vocabulary(model, count_pieces(model, request), request.settings.pieces)
    directions = model.manifest.directions
    with atomic_directory(output, entry="model") as staging:
        model.save(staging / "weights")
        del model
        release_freed_memory()
        export(staging / "weights", staging / "model", request.quantization, samples)
    return directions


def _choose_working_format(
    model: Seq2SeqModel, request: ImportRequest, samples: Mapping[str, Sequence[str]]
) -> None:
    """Select the format with the highest mean log-probability: a wrong one may still pass the self-test."""
    original = model.manifest
    candidates = []
    failures: dict[Direction, str] = {}
    for sequence_format in _iterate_candidate_formats(model, request):
        language_tags = dict(original.markers)
        for direction in request.directions:
            language_tags |= _find_known_language_tags(
                model, sequence_format, direction, request.settings.markers
            )
        prefixes = (
            _get_task_prefixes(model, request.directions) if sequence_format == TASK_PREFIX_FORMAT else {}
        )
        model.manifest = replace(
            original, sequence_format=sequence_format, markers=language_tags, prefixes=prefixes
        )
        generator = create_generator(model)
        scores = {}
        for direction in request.directions:
            if not (reason := _get_unsupported_reason(model, direction)):
                sources = samples[direction.source]
                pairs = list(
                    zip(
                        sources,
                        generator.translate(sources, direction, DecodingOptions(beam_size=1)),
                        strict=True,
                    )
                )
                if not (reason := diagnose_failure(pairs, direction.target)):
                    scores[direction] = fmean(generator.score_pairs(pairs, direction))
                    continue
            failures.setdefault(direction, reason)
        if scores:
            candidates.append((max(scores.values()), replace(model.manifest, directions=list(scores))))
    if not candidates:
        reasons = "; ".join(f"for {direction} it {reason}" for direction, reason in failures.items())
        advice = "Fine-tune a denoising-only model with thyda adapt"
        raise ThydaError(f"{request.model} fails the self-test: {reasons}. {advice}")
    model.manifest = max(candidates, key=lambda item: item[0])[1]
    for direction in (item for item in request.directions if item not in model.manifest.directions):
        log_info(f"{direction} is skipped: the model {failures[direction]}")


def _iterate_candidate_formats(model: Seq2SeqModel, request: ImportRequest) -> Iterator[str]:
    detected = model.manifest.sequence_format
    yield detected
    if not request.settings.sequence_format and detected in ALTERNATIVE_FORMATS:
        yield ALTERNATIVE_FORMATS[detected]


def _get_task_prefixes(model: Seq2SeqModel, directions: Sequence[Direction]) -> dict[str, str]:
    tasks = getattr(model.module.config, "task_specific_params", None) or {}
    tasks_by_direction = {
        str(direction): tasks.get(f"translation_{direction.source}_to_{direction.target}")
        for direction in directions
    }
    return {name: task["prefix"].strip() for name, task in tasks_by_direction.items() if task}


def _get_tagged_languages(sequence_format: str, direction: Direction) -> list[str]:
    slots = zip((SOURCE_TAG_SLOT, TARGET_TAG_SLOT), direction, strict=True)
    return [language for slot, language in slots if FORMATS[sequence_format].has_slot(slot)]


def _find_known_language_tags(
    model: Seq2SeqModel, sequence_format: str, direction: Direction, overrides: Mapping[str, str]
) -> dict[str, str]:
    special_tokens = model.vocabulary.special_tokens
    language_tags = choose_language_tags(
        _get_tagged_languages(sequence_format, direction), special_tokens, sequence_format, overrides
    )
    return {
        language: language_tag
        for language, language_tag in language_tags.items()
        if language_tag in special_tokens
    }


def _get_unsupported_reason(model: Seq2SeqModel, direction: Direction) -> str | None:
    manifest = model.manifest
    if manifest.sequence_format == TASK_PREFIX_FORMAT and str(direction) not in manifest.prefixes:
        return "has no task prefix"
    missing = [
        language
        for language in _get_tagged_languages(manifest.sequence_format, direction)
        if language not in manifest.markers
    ]
    return f"has no language tag for {missing[0]}" if missing else None


def count_pieces(model: Seq2SeqModel, request: ImportRequest) -> Counter[str] | None:
    """Piece frequencies in the model's languages, or None if the vocabulary is not to be trimmed."""
    languages = sorted({language for direction in model.manifest.directions for language in direction})
    if not request.settings.trim or len(model.vocabulary.tokens) <= request.settings.pieces:
        return None
    for language in (language for language in languages if not has_counts(language)):
        if sum(len(sentence.split()) for sentence in request.texts.get(language, ())) < request.min_words:
            log_info(f"Not trimming. Trimming requires {request.min_words:,} words: --text {language}=FILE")
            return None
    counts: Counter[str] = Counter()
    for language in languages:
        words = Counter(dict(iter_frequencies(language)) if has_counts(language) else {})
        user_words = Counter(
            word for sentence in request.texts.get(language, ()) for word in sentence.split()
        )
        # Give the user's text the same total weight as the bundled counts, which are per 10^9 words.
        weight = 10**9 // max(user_words.total(), 1)
        words.update({word: count * weight for word, count in user_words.items()})
        words.update({word: 10**9 for prefix in model.manifest.prefixes.values() for word in prefix.split()})
        for subwords in {model.vocabulary.source, model.vocabulary.target}:
            for word, count in words.items():
                for piece in subwords.tokenize(word):
                    counts[piece] += count
    return counts
