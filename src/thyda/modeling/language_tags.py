"""Finding each language's tag in a pretrained vocabulary, or naming a new one."""

import re
from collections.abc import Mapping, Sequence, Set

from thyda.errors import ThydaError
from thyda.settings import format_suggestion
from thyda.text.formats import format_language_tag
from thyda.text.languages import get_language

THREE_LETTER_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}|>>[a-z]{3}<<")


def choose_language_tags(
    languages: Sequence[str], special_tokens: Set[str], sequence_format: str, overrides: Mapping[str, str]
) -> dict[str, str]:
    """A tag for each language, unless the format has none. Tags in `overrides` must be in the vocabulary."""
    for tag in overrides.values():
        if tag not in special_tokens:
            raise ThydaError(
                f"the model has no language tag '{tag}'; {format_suggestion(tag, special_tokens)}"
            )
    if not format_language_tag(sequence_format, ""):
        return {}
    return {
        code: overrides.get(code) or _find_language_tag(code, special_tokens, sequence_format)
        for code in languages
    }


def _find_language_tag(code: str, special_tokens: Set[str], sequence_format: str) -> str:
    long_code = code if len(code) == 3 else get_language(code).three_letter_code
    names = f"(?:{code}|{long_code or code})"
    pattern = re.compile(rf"{names}_[A-Z][A-Za-z]+|__{names}__|>>{names}<<|<2{names}>")
    matches = sorted(filter(pattern.fullmatch, special_tokens))
    # Without a three-letter code, a language that the model supports would be treated as new.
    if len(matches) > 1 or (
        not matches and not long_code and any(map(THREE_LETTER_TAG.fullmatch, special_tokens))
    ):
        raise ThydaError(f"cannot determine the model's language tag for {code}; set adapt.markers.{code}")
    return matches[0] if matches else format_language_tag(sequence_format, code)
