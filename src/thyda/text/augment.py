"""Data augmentation: perturbs training pairs to resemble real inference input."""

import re
from collections.abc import Mapping
from random import Random
from typing import Annotated, Any, NamedTuple

from pydantic import Field, model_validator

from thyda.settings import Settings
from thyda.text.languages import get_language
from thyda.text.morphology import MAX_SUFFIX_LENGTH, truncate_suffix
from thyda.text.special_tokens import PLACEHOLDERS, TAG_CLOSE, TAG_OPEN, TERM_END, TERM_SEPARATOR, TERM_START

Rate = Annotated[float, Field(ge=0, le=1)]
WORD_PATTERN = re.compile(r"\w+")


class AlignedWord(NamedTuple):
    """A source word and its counterpart in the target, with the form that a glossary would give."""

    source: re.Match[str]
    target: re.Match[str]
    term: str


class Augmentation(Settings):
    """The fraction of pairs that get each augmentation. `false` instead of the table disables all."""

    upper_case: Rate = 0.005
    title_case: Rate = 0.01
    no_final_punctuation: Rate = 0.02
    typos: Rate = 0.02
    plain_letters: Rate = 0.02
    protected_spans: Rate = 0.03
    inline_tags: Rate = 0.02
    glossary_terms: Rate = 0.02

    @model_validator(mode="before")
    @classmethod
    def _expand_boolean(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else dict.fromkeys(cls.model_fields, 0)
        return value

    def apply(
        self, source: str, target: str, source_language: str, terms: Mapping[str, str], rng: Random
    ) -> tuple[str, str]:
        """`terms` maps lower-case source words to their usual translations."""
        if (
            rng.random() < self.no_final_punctuation
            and _has_final_punctuation(source)
            and _has_final_punctuation(target)
        ):
            source, target = source[:-1], target[:-1]
        draw = rng.random()
        if draw < self.protected_spans:
            source, target = _insert_placeholders(source, target, terms, rng)
        elif draw < self.protected_spans + self.inline_tags:
            source, target = _insert_inline_tags(source, target, terms, rng)
        elif draw < self.protected_spans + self.inline_tags + self.glossary_terms:
            source = _annotate_term(source, target, terms, rng)
        if rng.random() < self.plain_letters:
            source = transliterate_to_ascii(source, source_language)
        if rng.random() < self.typos:
            source = add_typo(source, rng)
        if rng.random() < self.upper_case:
            source, target = source.upper(), target.upper()
        elif rng.random() < self.title_case:
            # Title case is an English convention, so the target keeps its case.
            source = " ".join(word[:1].upper() + word[1:] for word in source.split(" "))
        return source, target


def _has_final_punctuation(text: str) -> bool:
    return len(text) > 1 and text[-1] in ".!?" and text[-2] not in ".!?"


def transliterate_to_ascii(text: str, code: str) -> str:
    spellings = get_language(code).plain_spellings
    capitals = {letter.upper(): spelling.capitalize() for letter, spelling in spellings.items()}
    return text.translate(str.maketrans({**spellings, **capitals}))


def add_typo(text: str, rng: Random) -> str:
    # Capitalised words are excluded, or the model would learn to respell names.
    words = [
        word
        for word in WORD_PATTERN.finditer(text)
        if len(word[0]) > 3 and word[0].isalpha() and word[0].islower()
    ]
    if not words:
        return text
    word = rng.choice(words)
    index = rng.randrange(word.start() + 1, word.end() - 1)
    first, second = text[index], text[index + 1]
    return text[:index] + rng.choice([second + first, second, first + first + second]) + text[index + 2 :]


def _align_words(source: str, target: str, terms: Mapping[str, str]) -> list[AlignedWord]:
    """Align the words that have exactly one counterpart: a copy, or a form of their entry in `terms`."""
    target_words = list(WORD_PATTERN.finditer(target))
    links = []
    for word in WORD_PATTERN.finditer(source):
        term = word[0]
        matches = (
            [] if term.islower() else [target_word for target_word in target_words if target_word[0] == term]
        )
        if not matches and (term := terms.get(word[0].lower(), "")):
            stem = truncate_suffix(term)
            matches = [
                target_word
                for target_word in target_words
                if target_word[0].lower().startswith(stem)
                and len(target_word[0]) <= len(term) + 2 * MAX_SUFFIX_LENGTH
            ]
        if len(matches) == 1:
            links.append(AlignedWord(word, matches[0], term))
    target_offsets = [link.target.start() for link in links]
    return [link for link in links if target_offsets.count(link.target.start()) == 1]


def _sample_aligned_words(
    source: str, target: str, terms: Mapping[str, str], rng: Random
) -> list[AlignedWord]:
    links = _align_words(source, target, terms)
    return rng.sample(links, min(len(links), rng.randint(1, 3)))


def _apply_edits(text: str, edits: list[tuple[re.Match[str], str]]) -> str:
    for word, replacement in sorted(edits, key=lambda edit: -edit[0].start()):
        text = text[: word.start()] + replacement + text[word.end() :]
    return text


def _insert_placeholders(source: str, target: str, terms: Mapping[str, str], rng: Random) -> tuple[str, str]:
    links = _sample_aligned_words(source, target, terms, rng)
    placeholders = rng.sample(PLACEHOLDERS, max(len(links), 1))
    if not links:
        return f"{source} {placeholders[0]}", f"{target} {placeholders[0]}"
    assignments = list(zip(links, placeholders, strict=True))
    return (
        _apply_edits(source, [(link.source, placeholder) for link, placeholder in assignments]),
        _apply_edits(target, [(link.target, placeholder) for link, placeholder in assignments]),
    )


def _insert_inline_tags(source: str, target: str, terms: Mapping[str, str], rng: Random) -> tuple[str, str]:
    links = _sample_aligned_words(source, target, terms, rng)
    tag_indices = rng.sample(range(len(TAG_OPEN)), max(len(links), 1))

    def wrap_in_tag(text: str, tag_index: int) -> str:
        return TAG_OPEN[tag_index] + text + TAG_CLOSE[tag_index]

    if not links:
        return wrap_in_tag(source, tag_indices[0]), wrap_in_tag(target, tag_indices[0])
    assignments = list(zip(links, tag_indices, strict=True))
    return (
        _apply_edits(
            source, [(link.source, wrap_in_tag(link.source[0], tag_index)) for link, tag_index in assignments]
        ),
        _apply_edits(
            target, [(link.target, wrap_in_tag(link.target[0], tag_index)) for link, tag_index in assignments]
        ),
    )


def _annotate_term(source: str, target: str, terms: Mapping[str, str], rng: Random) -> str:
    edits = [
        (link.source, f"{TERM_START} {link.source[0]}{TERM_SEPARATOR} {link.term}{TERM_END}")
        for link in _sample_aligned_words(source, target, terms, rng)
        if link.term != link.source[0]
    ]
    return _apply_edits(source, edits)
