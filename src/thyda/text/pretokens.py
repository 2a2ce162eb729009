"""The paper's pre-tokenisation, made reversible: a joiner marks each space that it adds."""

from collections.abc import Callable, Iterable
from functools import cache

from thyda.errors import ThydaError
from thyda.text.languages import get_language
from thyda.text.special_tokens import ESCAPED_JOINER

JOINER = "￭"


@cache
def get_word_tokenizer(language: str) -> Callable[[str], Iterable[str]]:
    """Return the tokenizer that the profile's `word_tokenizer` selects."""
    if get_language(language).word_tokenizer == "mideind":
        import tokenizer

        return lambda text: (
            word for token in tokenizer.tokenize(text) for word in (token.original or "").split()
        )
    try:
        import spacy
    except ModuleNotFoundError:
        raise ThydaError(
            f"pre-tokenisation of {language} requires spaCy, which is not installed; "
            'run in Thyda\'s source directory: pip install ".[spacy]"'
        ) from None
    try:
        tokenize = spacy.blank(language).tokenizer
    except ImportError:
        tokenize = spacy.blank("xx").tokenizer
    return lambda text: (token.text for token in tokenize(text) if not token.is_space)


def pretokenize(text: str, language: str) -> str:
    text = text.replace(JOINER, ESCAPED_JOINER)
    parts = []
    position = 0
    for word in get_word_tokenizer(language)(text):
        start = text.find(word, position)
        if start < 0:
            continue
        is_attached = start > 0 and not text[start - 1].isspace()
        parts += [text[position:start], f" {JOINER}" if is_attached else "", word]
        position = start + len(word)
    return "".join(parts) + text[position:]


def detokenize(text: str) -> str:
    return text.replace(f" {JOINER}", "").replace(JOINER, "").replace(ESCAPED_JOINER, JOINER)
