"""Masking URLs, code, format specifiers, emoji and out-of-vocabulary characters before translation."""

import re
import unicodedata
from functools import lru_cache

from thyda.documents.base import replace_spans
from thyda.text.codec import Direction, SequenceEncoder
from thyda.text.languages import get_language
from thyda.text.markup import SENTINEL_PATTERN, InlineCodeTable, InlineRole, Verbatim
from thyda.text.typography import DOUBLE_QUOTES
from thyda.translation.protected_spans import find_protected_spans

_ASCII_QUOTES = str.maketrans({**dict.fromkeys(DOUBLE_QUOTES, '"'), **dict.fromkeys("‘’‚", "'")})


class PlaceholderMasker:
    def __init__(self, sequence_encoder: SequenceEncoder, direction: Direction) -> None:
        self._vocabulary = sequence_encoder.vocabulary
        letters = "".join(get_language(code).alphabet for code in direction)
        # Masking a language's alphabet would mask all of its text, and quotes are localized afterwards.
        self._never_masked = {*letters, *letters.upper(), *map(chr, _ASCII_QUOTES), *"\"'.,!?-\xad"}
        self._replacements = {
            code: replacement
            for code, replacement in _ASCII_QUOTES.items()
            if self._is_out_of_vocabulary(chr(code))
        }
        self._replacements[0xAD] = ""
        self._should_mask_cached = lru_cache(10_000)(self._should_mask)

    def mask_spans(self, text: str, codes: InlineCodeTable) -> str:
        """`text` in NFC, with a sentinel for each span that must be copied verbatim."""
        edits = [
            (start, end, codes.add(Verbatim(role, text[start:end])))
            for start, end, role in find_protected_spans(text)
        ]
        text = unicodedata.normalize("NFC", replace_spans(text, edits))
        candidates = set(text) - self._never_masked
        if masked_characters := "".join(sorted(filter(self._should_mask_cached, candidates))):
            # A letter masks its whole word, and consecutive masked words share one sentinel.
            letters = re.escape("".join(filter(str.isalnum, masked_characters)))
            word_pattern = rf"(?<!\w)\w*?[{letters}]\w*|" if letters else ""
            unit_pattern = f"{word_pattern}[{re.escape(masked_characters)}]"
            text = re.sub(
                f"(?:{unit_pattern})(?: ?(?:{unit_pattern}))*",
                lambda span: codes.add(Verbatim(InlineRole.ATOM, span[0])),
                text,
            )
        return text

    def normalize_text(self, text: str) -> str:
        """Collapse whitespace, and replace out-of-vocabulary quotes with ASCII ones."""
        return " ".join(text.translate(self._replacements).split())

    def _should_mask(self, character: str) -> bool:
        if character.isspace() or SENTINEL_PATTERN.match(character):
            return False
        return self._is_out_of_vocabulary(character)

    def _is_out_of_vocabulary(self, character: str) -> bool:
        """Whether tokenization drops or alters `character`, or needs byte fallback, which is unreliable."""
        vocabulary = self._vocabulary
        for tokenizer in {vocabulary.source, vocabulary.target}:
            pieces = tokenizer.tokenize(character)
            if character not in "".join(pieces) or not all(
                piece in vocabulary.token_to_id for piece in pieces
            ):
                return True
        return character == "▁"
