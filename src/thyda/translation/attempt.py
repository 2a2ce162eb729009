"""One attempt to translate a sentence: building the model's input, and parsing and checking its output."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from thyda.documents.base import replace_spans
from thyda.text.codec import Direction
from thyda.text.markup import (
    ATOM_ROLES,
    SENTINEL_PATTERN,
    SENTINEL_RANGE,
    InlineCodeTable,
    InlineRole,
    Verbatim,
)
from thyda.text.morphology import has_term
from thyda.text.number_matching import get_digits
from thyda.text.numeric_tokens import find_numeric_tokens
from thyda.text.special_tokens import (
    PLACEHOLDERS,
    STRIP_INLINE_TOKENS,
    TAG_CLOSE,
    TAG_OPEN,
    TERM_END,
    TERM_SEPARATOR,
    TERM_START,
)
from thyda.translation.glossary import TermMatcher
from thyda.translation.placeholders import PlaceholderMasker
from thyda.translation.quality_checks import QualityIssue, find_length_issues
from thyda.translation.repairs import restore_number_formats
from thyda.translation.segmentation import find_split_point
from thyda.translation.tag_projection import STRIP_TAGS, Tag, flatten_tags, parse_tags
from thyda.translation.verifier import Verifier

# A model with byte fallback can generate these, and they are invalid in XML or collide with sentinels.
_INVALID_CHARACTERS = re.compile(f"[\x00-\x08\x0e-\x1f\ufffd-\uffff{SENTINEL_RANGE}]")
_TAGS_AS_BREAKS = dict.fromkeys(STRIP_TAGS, "\n")
_TAG_IN_WORD = re.compile(rf"\w{SENTINEL_PATTERN.pattern}+\w")
# It is masked with its number, since the model tends to drop a unit after a placeholder.
_UNIT_SYMBOL = re.compile(r"\s?(?:[kcm]?m|[km]?g|[mdc]?l|[kmMGT](?:B|Wh?|Hz)|°[CF])\b(?!['’-])")
_TERM_ANNOTATION = re.compile(f"{TERM_START}[^{TERM_SEPARATOR}]*{TERM_SEPARATOR} |{TERM_END}")
# What remains of a textual placeholder, such as X11, that the model truncated or split.
_DAMAGED_PLACEHOLDER = re.compile(r"X[ -]?\d++(?![.,]\d)|(?<![^\W\d])X(?![\w-])")


@dataclass(frozen=True)
class DirectionContext:
    """The state that all sentences of one direction share."""

    direction: Direction
    masker: PlaceholderMasker
    term_matcher: TermMatcher | None
    # They determine which special tokens the model supports.
    trained_augmentations: Set[str]


@dataclass(frozen=True)
class Failures:
    """What the previous attempts got wrong. Each failure enables a strategy that relies less on the model."""

    issues: Set[QualityIssue] = field(default_factory=frozenset)
    # The text of each numeric token to mask.
    numbers: Set[str] = field(default_factory=frozenset)


class TranslationAttempt:
    def __init__(
        self,
        sentence: str,
        codes: InlineCodeTable,
        context: DirectionContext,
        failures: Failures,
        source_numbers: Mapping[str, str],
    ) -> None:
        """`source_numbers` maps each restyled quantity in `sentence` to the form that the model expects."""
        self._codes = codes
        self._context = context
        self._previous_issues = failures.issues
        self._requested_terms: list[str] = []
        self._placeholders: dict[str, str] = {}
        # The numeric token that each sentinel masks in this attempt.
        self._masked_numbers: dict[str, str] = {}
        self.verifier = Verifier(codes, context.direction, context.masker)
        self.tags = self._select_visible_tags(sentence)
        text = untagged = sentence if self.tags else codes.replace_sentinels(sentence, STRIP_TAGS)
        if context.term_matcher:
            text = context.term_matcher.replace_terms(text, self._encode_term)
        self.has_terms = text != untagged
        # The sentence that the translation is verified against, with its glossary terms in place.
        self.source = _TERM_ANNOTATION.sub("", text) if self._requested_terms else text
        self.numbers = find_numeric_tokens(codes.replace_sentinels(text, _TAGS_AS_BREAKS))
        text = self._encode_numbers(text, failures.numbers, source_numbers)
        self._atoms = codes.find_sentinels(text, *ATOM_ROLES)
        if self._atoms or self.tags:
            self._assign_placeholders(text)
            text = text.translate(str.maketrans(self._placeholders))
        text = context.masker.normalize_text(text)
        should_split = QualityIssue.TOO_SHORT in failures.issues and not self._requested_terms
        split = find_split_point(text) if should_split else None
        self.texts = [text[: split.start()], text[split.end() :]] if split else [text]

    def parse_outputs(self, outputs: list[str]) -> tuple[str, set[QualityIssue], set[str]]:
        """The translation with its sentinels restored, its quality issues, and the numbers that it lacks."""
        if len(outputs) > 1:
            outputs = [outputs[0].removesuffix("."), _lowercase_continuation(outputs[1], self.texts[1])]
        text = self._restore_sentinels(_INVALID_CHARACTERS.sub("", " ".join(outputs)))
        violations = self.verifier.find_violations(self.source, text)
        if violations.numbers.missing and violations.numbers.added:
            text = restore_number_formats(text, violations.numbers)
            violations = self.verifier.find_violations(self.source, text)
        numbers = violations.numbers
        failed_checks = {
            QualityIssue.LOST_PLACEHOLDER: self._has_lost_atoms(text),
            QualityIssue.TAG_MISMATCH: self.tags and not self.has_expected_tags(text),
            QualityIssue.MISSING_TERM: not all(has_term(text, term) for term in self._requested_terms),
            QualityIssue.NUMBER_MISMATCH: numbers.missing or numbers.added or numbers.has_changed_scale,
            QualityIssue.ADDED_SPAN: violations.added_spans,
        }
        issues = find_length_issues(self.source, text, self._context.direction)
        issues.update(issue for issue, has_failed in failed_checks.items() if has_failed)
        # An added number is usually a repetition of one in the source.
        suspects = numbers.missing or (self.numbers if numbers.added else [])
        return text, issues, {token.text for token in suspects}

    def _has_lost_atoms(self, text: str) -> bool:
        find_sentinels = self._codes.find_sentinels
        return sorted(find_sentinels(text, *ATOM_ROLES)) != sorted(find_sentinels(self.source, *ATOM_ROLES))

    def _encode_numbers(self, text: str, failed_numbers: Set[str], source_numbers: Mapping[str, str]) -> str:
        # In a sentence with both 1,500 and 1.500, a copy is indistinguishable from a restyled number.
        texts_by_digits: dict[str, set[str]] = {}
        for token in self.numbers:
            texts_by_digits.setdefault(get_digits(token), set()).add(token.text)

        edits = []
        for token in self.numbers:
            if token.text not in failed_numbers and len(texts_by_digits[get_digits(token)]) == 1:
                edits.append((token.start, token.end, source_numbers.get(token.text, token.text)))
                continue
            end = unit.end() if (unit := _UNIT_SYMBOL.match(text, token.end)) else token.end
            sentinel = self._add_atom(text[token.start : end])
            self._masked_numbers[sentinel] = text[token.start : end]
            edits.append((token.start, end, sentinel))
        return replace_spans(text, edits)

    def _restore_sentinels(self, text: str) -> str:
        for sentinel, placeholder in self._placeholders.items():
            # The model may change the case of a textual placeholder, but a further digit makes it another.
            pattern = f"{placeholder}(?!\\d)" if placeholder.isascii() else placeholder
            text = re.sub(pattern, sentinel, text, flags=re.IGNORECASE)
        if any(placeholder.startswith("X") for placeholder in self._placeholders.values()):
            lost_atoms = iter([atom for atom in self._atoms if atom not in text])
            legitimate = _DAMAGED_PLACEHOLDER.findall(self.source)
            text = _DAMAGED_PLACEHOLDER.sub(
                lambda damaged: damaged[0] if damaged[0] in legitimate else next(lost_atoms, ""), text
            )
        text = text.translate(STRIP_INLINE_TOKENS)
        # Whitespace is collapsed first, since a number may contain a no-break space.
        return " ".join(text.split()).translate(str.maketrans(self._masked_numbers))

    def has_expected_tags(self, text: str) -> bool:
        tags = parse_tags(text, self._codes) or []
        if len(flatten_tags(tags)) != len(flatten_tags(self.tags)):
            return False
        return {tag.get_structure() for tag in tags} == {tag.get_structure() for tag in self.tags}

    def _select_visible_tags(self, sentence: str) -> list[Tag]:
        open_count = len(self._codes.find_sentinels(sentence, InlineRole.OPEN))
        if (
            "inline_tags" not in self._context.trained_augmentations
            or QualityIssue.TAG_MISMATCH in self._previous_issues
        ):
            return []
        if not 0 < open_count <= len(TAG_OPEN) or _TAG_IN_WORD.search(sentence):
            return []
        return parse_tags(sentence, self._codes) or []

    def _add_atom(self, text: str) -> str:
        return self._codes.add(Verbatim(InlineRole.ATOM, text))

    def _encode_term(self, term: str, translation: str) -> str:
        may_inflect = (
            "glossary_terms" in self._context.trained_augmentations
            and QualityIssue.MISSING_TERM not in self._previous_issues
        )
        if not may_inflect or term == translation:
            return self._add_atom(translation)
        self._requested_terms.append(translation)
        return f"{TERM_START} {term}{TERM_SEPARATOR} {translation}{TERM_END}"

    def _assign_placeholders(self, text: str) -> None:
        for tag, opening, closing in zip(flatten_tags(self.tags), TAG_OPEN, TAG_CLOSE, strict=False):
            self._placeholders |= {tag.opening: opening, tag.closing: closing}
        is_trained = "protected_spans" in self._context.trained_augmentations
        supports_placeholders = is_trained and len(self._atoms) <= len(PLACEHOLDERS)
        was_lost = QualityIssue.LOST_PLACEHOLDER in self._previous_issues
        if supports_placeholders and not was_lost:
            self._placeholders |= zip(self._atoms, PLACEHOLDERS, strict=False)
            return
        # Any model copies a product code or a number. Equal lengths keep one from containing another.
        use_numbers = was_lost and not supports_placeholders
        prefix = "7" if use_numbers else "X"
        first_id = 301 if use_numbers else 10 ** len(str(len(self._atoms))) + 1
        while any(f"{prefix}{first_id + number}" in text.upper() for number in range(len(self._atoms))):
            first_id += len(self._atoms)
        self._placeholders |= {
            sentinel: f"{prefix}{number}" for number, sentinel in enumerate(self._atoms, first_id)
        }


def _lowercase_continuation(output: str, source: str) -> str:
    """Undo the capitalization of the second half of a split sentence, which was translated separately."""
    starts_with_name = output.partition(" ")[0] in source
    return output[:1].lower() + output[1:] if source[:1].islower() and not starts_with_name else output
