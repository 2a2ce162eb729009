"""Converts between text and token sequences, for both training and inference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from thyda.errors import ThydaError
from thyda.text.formats import FORMATS, SOURCE_TAG_SLOT, TARGET_TAG_SLOT
from thyda.text.languages import get_language
from thyda.text.pretokens import detokenize, pretokenize
from thyda.text.special_tokens import BACKTRANSLATED, END
from thyda.text.vocabulary import Vocabulary

# Positions reserved for language tags and the end token.
SPECIAL_TOKEN_COUNT = 4


class Direction(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)


def filter_directions(
    directions: Iterable[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """Return the `directions` that match `source` and `target`, where None matches any language."""
    source, target = (get_language(code).code if code else None for code in (source, target))
    return [
        direction
        for direction in directions
        if source in (None, direction.source) and target in (None, direction.target)
    ]


@dataclass(frozen=True)
class SequenceEncoder:
    vocabulary: Vocabulary
    sequence_format: str
    # Each language's tag token, by language code.
    language_tags: Mapping[str, str]
    pretokenized: bool = False
    # The text prepended to the source, by direction.
    prefixes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for tag in self.language_tags.values():
            if tag not in self.vocabulary.special_tokens:
                raise ThydaError(f"the language tag {tag} is not in the model's vocabulary")

    @property
    def decoder_prefix_length(self) -> int:
        """The number of forced tokens at the start of the decoder input."""
        return len(FORMATS[self.sequence_format].decoder_prefix)

    def tokenize_source(
        self, text: str, language: str, dropout: float = 0, rng: Random | None = None
    ) -> list[str]:
        text = self._preprocess_text(text, language)
        if self.vocabulary.dictionary is not None:
            text = self.vocabulary.dictionary.insert_hints(text, language)
        tokenizer = self.vocabulary.source
        return tokenizer.sample_pieces(text, dropout, rng) if dropout and rng else tokenizer.tokenize(text)

    def tokenize_target(self, text: str, language: str) -> list[str]:
        return self.vocabulary.target.tokenize(self._preprocess_text(text, language))

    def tokenize_target_words(self, text: str, language: str) -> list[list[str]]:
        """Return the pieces of each whitespace-separated word."""
        return [self.tokenize_target(word, language) for word in text.split()]

    def tokenize_context(self, preceding: Sequence[str], language: str, max_tokens: int) -> list[str]:
        """Return an end token and the last pieces of `preceding`, at most `max_tokens` in all.

        The context follows the source, which keeps the positions that a model without context was trained on.
        """
        if not preceding or max_tokens < 2:
            return []
        pieces = self.vocabulary.source.tokenize(self._preprocess_text(" ".join(preceding), language))
        return [END, *pieces[1 - max_tokens :]]

    def build_encoder_input(
        self, pieces: Sequence[str], direction: Direction, tagged: bool = False
    ) -> list[str]:
        layout = FORMATS[self.sequence_format]
        return [
            *self._fill_language_tags(layout.before_source, direction),
            *(
                self.vocabulary.source.tokenize(self.prefixes.get(str(direction), ""))
                if self.prefixes
                else ()
            ),
            *pieces,
            *([BACKTRANSLATED] if tagged else []),
            *self._fill_language_tags(layout.after_source, direction),
        ]

    def build_decoder_prefix(self, direction: Direction) -> list[str]:
        return self._fill_language_tags(FORMATS[self.sequence_format].decoder_prefix, direction)

    def decode(self, pieces: Iterable[str]) -> str:
        special_tokens = self.vocabulary.special_tokens
        text = self.vocabulary.target.detokenize([piece for piece in pieces if piece not in special_tokens])
        return detokenize(text) if self.pretokenized else text

    def _preprocess_text(self, text: str, language: str) -> str:
        return pretokenize(text, language) if self.pretokenized else text

    def _fill_language_tags(self, slots: Iterable[str], direction: Direction) -> list[str]:
        languages = {SOURCE_TAG_SLOT: direction.source, TARGET_TAG_SLOT: direction.target}
        try:
            return [self.language_tags[languages[slot]] if slot in languages else slot for slot in slots]
        except KeyError as error:
            raise ThydaError(f"the model has no language tag for {error}; add one with thyda adapt") from None
