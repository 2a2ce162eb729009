"""Tokens that every Thyda model has. They are part of the model format, so they never change.

Control tokens have no spelling in text. Inline tokens occur inside sentences, so each is one private-use
character with its own subword piece.
"""

END = "</s>"
PAD = "<pad>"
UNKNOWN = "<unk>"
MASK = "<mask>"
BACKTRANSLATED = "<bt>"


def get_style_tag(style: str) -> str:
    """Return the control token that selects `style`, in models trained with it."""
    return f"<style:{style}>"


def _make_character_range(first: int, count: int) -> tuple[str, ...]:
    return tuple(chr(code) for code in range(first, first + count))


# Each masks a span that must be copied unchanged, such as a URL or a format variable.
PLACEHOLDERS = _make_character_range(0x10FF00, 16)
# Paired tags of inline markup.
TAG_OPEN = _make_character_range(0x10FF10, 8)
TAG_CLOSE = _make_character_range(0x10FF18, 8)
# A glossary term in a source sentence: TERM_START term TERM_SEPARATOR translation TERM_END.
TERM_START, TERM_SEPARATOR, TERM_END = _make_character_range(0x10FF20, 3)

INLINE_TOKENS = (*PLACEHOLDERS, *TAG_OPEN, *TAG_CLOSE, TERM_START, TERM_SEPARATOR, TERM_END)
STRIP_INLINE_TOKENS = str.maketrans(dict.fromkeys(INLINE_TOKENS))

# Escapes for literal ▁ and ￭, which are metacharacters of SentencePiece and of pre-tokenisation.
ESCAPED_WORD_START, ESCAPED_JOINER = _make_character_range(0x10FF30, 2)
