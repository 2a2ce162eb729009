"""Edits that remove the verifier's violations from a translation without decoding it again."""

import re
from collections import defaultdict, deque

from thyda.documents.base import replace_spans
from thyda.text.markup import ATOM_ROLES, SENTINEL_PATTERN, InlineCodeTable, InlineRole, Verbatim
from thyda.text.number_matching import NumberDifference, get_digits
from thyda.text.numeric_tokens import NumericToken
from thyda.translation.tag_projection import project_by_position
from thyda.translation.verifier import Verifier

_JOINED_WORDS = re.compile(r"(?:--|[^\W\d_]+[./:_])[^\W\d_]{2,}")


def collapse_spaces(text: str) -> str:
    """Unlike `str.split`, this keeps the no-break spaces inside numbers."""
    return re.sub(" {2,}", " ", text).strip(" ")


def restore_number_formats(translation: str, difference: NumberDifference) -> str:
    """Restore the source's form of each number whose digits, sign and symbol the model kept."""
    expected: dict[tuple[str, str, str], deque[NumericToken]] = defaultdict(deque)
    for token in difference.missing:
        expected[get_digits(token), token.sign, token.symbol].append(token)
    edits = [
        (token.start, token.end, candidates.popleft().text)
        for token in difference.added
        if (candidates := expected[get_digits(token), token.sign, token.symbol])
    ]
    return replace_spans(translation, edits)


def repair_violations(source: str, translation: str, verifier: Verifier, codes: InlineCodeTable) -> str:
    """Remove the numbers, spans and atoms that `source` lacks, and insert the missing ones by position."""
    violations = verifier.find_violations(source, translation)
    if not violations:
        return translation
    missing, added, _ = violations.numbers
    # An added number most likely stands where a missing one belongs.
    replacements = [token.text for token in missing] if len(missing) == len(added) else [""] * len(added)
    translation = replace_spans(
        translation, [(token.start, token.end, text) for token, text in zip(added, replacements, strict=True)]
    )
    for span in violations.added_spans:
        translation = translation.replace(span, _remove_syntax(span), 1)
    lost_numbers = {
        codes.add(Verbatim(InlineRole.ATOM, token.text)): token
        for token in (missing if len(missing) != len(added) else [])
    }
    masked_source = replace_spans(
        source, [(token.start, token.end, sentinel) for sentinel, token in lost_numbers.items()]
    )
    repaired = _repair_atoms(masked_source, translation, codes)
    return collapse_spaces(
        repaired.translate({ord(sentinel): token.text for sentinel, token in lost_numbers.items()})
    )


def _remove_syntax(span: str) -> str:
    """Keep the words of a span that is only words with a missing space, such as "--then"."""
    return re.sub(r"[\W_]+", " ", span) if _JOINED_WORDS.fullmatch(span) else ""


def _repair_atoms(source: str, translation: str, codes: InlineCodeTable) -> str:
    """Remove duplicated atoms, insert missing ones, and restore the order of the ordered ones."""
    missing = dict.fromkeys(codes.find_sentinels(source, *ATOM_ROLES), True)
    deduplicated = SENTINEL_PATTERN.sub(
        lambda sentinel: (
            sentinel[0] * (codes[sentinel[0]].role not in ATOM_ROLES or missing.pop(sentinel[0], False))
        ),
        translation,
    )
    complete = project_by_position(list(missing), source, collapse_spaces(deduplicated), codes)
    ordered_atoms = iter(codes.find_sentinels(source, InlineRole.ORDERED_ATOM))
    return SENTINEL_PATTERN.sub(
        lambda sentinel: (
            next(ordered_atoms) if codes[sentinel[0]].role is InlineRole.ORDERED_ATOM else sentinel[0]
        ),
        complete,
    )
