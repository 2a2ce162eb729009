"""The retry loop for one sentence, and its post-processing.

It is a coroutine that yields decode requests, so that many sentences can share each batch.
"""

import re
import string
from collections.abc import Generator, Mapping
from typing import NamedTuple

from thyda.documents.base import replace_spans
from thyda.text.markup import SENTINEL_PATTERN, InlineCode, InlineCodeTable, InlineRole, Quantity
from thyda.text.numeric_tokens import find_numeric_tokens
from thyda.text.typography import is_all_caps, localize_quotes, match_case_and_punctuation, to_sentence_case
from thyda.translation.attempt import DirectionContext, Failures, TranslationAttempt
from thyda.translation.quality_checks import QualityIssue, has_missing_words, remove_repetitions
from thyda.translation.repairs import collapse_spaces, repair_violations
from thyda.translation.tag_projection import (
    STRIP_TAGS,
    flatten_tags,
    parse_tags,
    project_by_position,
    project_tags_by_similarity,
)
from thyda.translation.word_codes import WordCodes

# In a sentence with more tags than this, they are projected by position only.
MAX_MATCHED_TAGS = 16
_INVISIBLE_CODES = {InlineRole.SOFT_BREAK: " ", InlineRole.ZERO_WIDTH: ""}
# From the first letter to the last, without crossing a sentinel or a number, which are newlines.
_FRAGMENT = re.compile(r"[^\W\d_](?:[^\n]*[^\W\d_])?")
# Next to a number, these could become its sign, symbol or separator.
_FRAGMENT_EDGES = f"{string.punctuation} −–±€£¥"
_CAPITALS = "[A-ZÀ-ÖØ-Þ]"
# A single uppercase word, or a sequence of short ones, is treated as an acronym and does not match.
_ALL_CAPS_WORDS = re.compile(
    rf"\b(?=[A-ZÀ-ÖØ-Þ ]{{0,8}}{_CAPITALS}{{5}}){_CAPITALS}{{2,}}(?: {_CAPITALS}+)+\b"
)


class DecodeRequest(NamedTuple):
    texts: list[str]
    block_repeats: bool = False


RetryCoroutine = Generator[DecodeRequest, list[str], tuple[str, set[QualityIssue]]]


def translate_with_retries(
    sentence: str, codes: InlineCodeTable, context: DirectionContext
) -> RetryCoroutine:
    """Return a translation in which the verifier finds no violation, and its unresolved issues."""
    sentence, source_numbers = _expand_quantities(sentence, codes)
    word_codes = WordCodes(codes)
    source = word_codes.wrap_words(sentence)
    is_uppercase = is_all_caps(source)
    uppercase_tags: list[tuple[str, str]] = []
    if is_uppercase:
        source = to_sentence_case(source)
    else:
        source, uppercase_tags = _tag_all_caps_spans(source, codes)
    text = codes.replace_sentinels(source, _INVISIBLE_CODES)

    attempt, translation, issues = yield from _run_attempts(text, codes, context, source_numbers)
    if translation is None:
        return localize_quotes(sentence, context.direction.target), issues
    if QualityIssue.REPETITION in issues:
        translation = remove_repetitions(attempt.source, translation, context.direction)
    if issues or codes:
        translation = repair_violations(attempt.source, translation, attempt.verifier, codes)
    if not translation or (_has_letters(attempt.source) and not _has_letters(translation)):
        return sentence, issues | {QualityIssue.UNTRANSLATED}
    if has_missing_words(attempt.source, translation, context.direction):
        issues.add(QualityIssue.MISSING_WORDS)
    translation = match_case_and_punctuation(codes.replace_sentinels(text, STRIP_TAGS), translation)
    translation = localize_quotes(translation, context.direction.target)
    if codes:
        translation = yield from _restore_tags(text, translation, attempt, codes, context)
        for role in (InlineRole.ZERO_WIDTH, InlineRole.SOFT_BREAK):
            translation = project_by_position(codes.find_sentinels(source, role), source, translation, codes)
    if attempt.verifier.find_violations(attempt.source, translation, source):
        translation, fragment_issues = yield from _translate_fragments(source, codes, context)
        issues = {QualityIssue.FRAGMENTED, *fragment_issues}

    for opening, closing in uppercase_tags:
        translation = re.sub(f"{opening}(.*){closing}", lambda span: span[1].upper(), translation)
    return word_codes.restore_words(translation.upper() if is_uppercase else translation), issues


def _run_attempts(
    text: str, codes: InlineCodeTable, context: DirectionContext, source_numbers: Mapping[str, str]
) -> Generator[DecodeRequest, list[str], tuple[TranslationAttempt, str | None, set[QualityIssue]]]:
    """Retry until no new failure occurs. The translation is None if the model copied its input."""
    failures = Failures()
    previous_request = None
    outputs: list[str] = []
    while True:
        attempt = TranslationAttempt(text, codes, context, failures, source_numbers)
        request = DecodeRequest(attempt.texts, block_repeats=QualityIssue.REPETITION in failures.issues)
        if request != previous_request:
            outputs = (yield request) if _has_letters(attempt.source) else attempt.texts
        if outputs == attempt.texts and not attempt.has_terms:
            return attempt, None, set()
        translation, issues, numbers = attempt.parse_outputs(outputs)
        if issues <= failures.issues and numbers <= failures.numbers:
            return attempt, translation, issues
        if failures.numbers and not numbers <= failures.numbers:
            # Masking all of them bounds the number of attempts.
            numbers |= {token.text for token in attempt.numbers}
        failures = Failures(failures.issues | issues, failures.numbers | numbers)
        previous_request = request


def _translate_fragments(source: str, codes: InlineCodeTable, context: DirectionContext) -> RetryCoroutine:
    """The fallback that cannot fail: only the words between the numbers and the codes are replaced."""
    outline = SENTINEL_PATTERN.sub("\n", source)
    outline = replace_spans(
        outline, [(token.start, token.end, "\n" * len(token.text)) for token in find_numeric_tokens(outline)]
    )
    # Letters that touch a number are its unit or suffix.
    fragments = [
        fragment
        for fragment in _FRAGMENT.finditer(outline)
        if " " in fragment[0] or not source[fragment.start() - 1 : fragment.start()].isdigit()
    ]
    attempts = [TranslationAttempt(fragment[0], codes, context, Failures(), {}) for fragment in fragments]
    outputs = yield DecodeRequest([attempt.texts[0] for attempt in attempts])
    edits = []
    for fragment, attempt, output in zip(fragments, attempts, outputs, strict=True):
        translation, issues, _ = attempt.parse_outputs([output])
        translation = translation.strip(_FRAGMENT_EDGES)
        if translation and not issues and not any(map(str.isdigit, translation)):
            edits.append((*fragment.span(), translation))
    return replace_spans(source, edits), {QualityIssue.UNTRANSLATED} if len(edits) < len(fragments) else set()


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _expand_quantities(sentence: str, codes: InlineCodeTable) -> tuple[str, dict[str, str]]:
    """`sentence` with its restyled quantities as text, and the source text of each."""
    quantities = {
        sentinel: code
        for sentinel in codes.find_sentinels(sentence, InlineRole.ATOM)
        if isinstance(code := codes[sentinel], Quantity)
    }
    if not quantities:
        return sentence, {}
    expanded = sentence.translate({ord(sentinel): code.value for sentinel, code in quantities.items()})
    return expanded, {code.value: code.source_text for code in quantities.values()}


def _tag_all_caps_spans(text: str, codes: InlineCodeTable) -> tuple[str, list[tuple[str, str]]]:
    """Lowercase each all-caps span and wrap it in tags, so that its case can be restored afterwards."""
    tags = []

    def add_tags(words: re.Match[str]) -> str:
        opening = codes.add(InlineCode(InlineRole.OPEN, None))
        closing = codes.add(InlineCode(InlineRole.CLOSE, None))
        tags.append((opening, closing))
        return f"{opening}{words[0].lower()}{closing}"

    return _ALL_CAPS_WORDS.sub(add_tags, text), tags


def _restore_tags(
    source: str,
    translation: str,
    attempt: TranslationAttempt,
    codes: InlineCodeTable,
    context: DirectionContext,
) -> Generator[DecodeRequest, list[str], str]:
    if not (sentinels := codes.find_sentinels(source, InlineRole.OPEN, InlineRole.CLOSE)):
        return translation
    if attempt.tags and attempt.has_expected_tags(translation):
        return _move_spaces_outside_tags(translation, codes)
    translation = collapse_spaces(codes.replace_sentinels(translation, STRIP_TAGS))
    if len(sentinels) <= 2 * MAX_MATCHED_TAGS and (tags := parse_tags(source, codes)):
        spans = {
            tag.text: context.masker.normalize_text(SENTINEL_PATTERN.sub("", tag.text))
            for tag in flatten_tags(tags)
        }
        translatable_spans = {span: words for span, words in spans.items() if any(map(str.isalpha, words))}
        outputs = yield DecodeRequest(list(translatable_spans.values()))
        span_translations = {
            span: match_case_and_punctuation(span, output).strip() + "".join(SENTINEL_PATTERN.findall(span))
            for span, output in zip(translatable_spans, outputs, strict=True)
            if output
        }
        if projected := project_tags_by_similarity(tags, span_translations, translation):
            return projected
    return project_by_position(sentinels, source, translation, codes)


def _move_spaces_outside_tags(text: str, codes: InlineCodeTable) -> str:
    """Markdown does not parse a delimiter as a tag if there is a space directly inside it."""
    openings = "".join(codes.find_sentinels(text, InlineRole.OPEN))
    closings = "".join(codes.find_sentinels(text, InlineRole.CLOSE))
    text = re.sub(f"([{openings}][{openings} ]*) ", lambda tags: f" {tags[1].replace(' ', '')}", text)
    text = re.sub(f" ([{closings} ]*[{closings}])", lambda tags: f"{tags[1].replace(' ', '')} ", text)
    return collapse_spaces(text)
