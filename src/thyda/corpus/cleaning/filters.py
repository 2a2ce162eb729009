"""Filters: rules that reject a row by its content. Each returns a mask that is true for the rows to reject.

Filters run in order of definition, and the first match is the row's reason, so a filter that identifies a
cause precedes one that only detects a symptom.
"""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from rapidfuzz.distance import Levenshtein

from thyda.corpus.cleaning import settings as rules
from thyda.corpus.cleaning.identification import detect_wrong_language
from thyda.corpus.cleaning.rows import Side, Sides, build_alternation, check_candidates, evaluate_expression
from thyda.text.languages import ENGLISH
from thyda.text.numbers import find_unmatched_numbers
from thyda.text.quantities import CANDIDATE_PATTERN, find_changed_quantities

RejectionMask = pl.Expr | pl.Series
# Takes the rows, one `Side` or all `Sides`, and the rule's settings.
FilterFunction = Callable[[pl.DataFrame, Any, Any], RejectionMask]

_VOCABULARY_ROWS = 5000
_SENTENCE_END = r"""[.!?…:;。！？।]["'“”’»)\]]*$"""
# Thai and Lao have no sentence-final punctuation.
_NON_LATIN_SENTENCE_END = r"[：；؟؛۔։።។။\p{Thai}\p{Lao}][」』）]*$"


@dataclass(frozen=True)
class Filter:
    function: FilterFunction
    description: str
    # Whether `function` takes both sides of a pair. Otherwise it runs once for each side.
    compares_sides: bool


FILTERS: dict[str, Filter] = {}


def register_filter[Function: FilterFunction](
    name: str, *, description: str, compares_sides: bool = False
) -> Callable[[Function], Function]:
    """Register a filter. `name` is its key in `CleanSettings` and the `reason` of the rows it rejects."""

    def register(function: Function) -> Function:
        FILTERS[name] = Filter(function, description, compares_sides)
        return function

    return register


@register_filter("empty", description="A side has no text.")
def is_empty(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    return ~side.text.str.contains(r"\S")


@register_filter("no_letters", description="A side has no letter.")
def has_no_letters(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    return ~side.text.str.contains(r"\pL")


@register_filter("length", description="A side is too long or too short.")
def has_invalid_length(rows: pl.DataFrame, side: Side, rule: rules.Length) -> RejectionMask:
    return ~side.word_count.is_between(rule.min_words, rule.max_words) | (side.width > rule.max_characters)


@register_filter("long_word", description="A word is too long to be one.")
def has_long_word(rows: pl.DataFrame, side: Side, rule: rules.LongWord) -> RejectionMask:
    text = (
        side.text.str.replace_all(r"\S*(?:://|www\.)\S*|<[^<>]*>|\{[^{}]*\}|[;,|]", " ")
        if rule.spare_addresses
        else side.text
    )
    # Some scripts have no spaces between words.
    word = r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
    max_word_length = (
        text.str.extract_all(word).list.eval(pl.element().str.len_chars()).list.max().fill_null(0)
    )
    # A large repetition count makes the regex slow, so the prefilter caps it.
    is_candidate = side.text.str.contains(f"[^ ]{{{min(rule.max_characters + 1, 24)}}}")
    return check_candidates(rows, is_candidate, max_word_length > rule.max_characters)


@register_filter(
    "broken_characters", description="Replacement or private-use characters, or mojibake beyond repair."
)
def has_broken_characters(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    return side.text.str.contains(r"[\ufffd\p{Co}\x80-\x84\x86-\x9f]|Ã[\xa1-\xbf]|â€|ï¿½")


@register_filter("whitelist", description="A character is not on the list.")
def has_disallowed_character(rows: pl.DataFrame, side: Side, rule: rules.Whitelist) -> RejectionMask:
    letters = "".join(language.alphabet for language in side.languages)
    allowed = letters + letters.upper() + string.digits + " " + rule.characters
    any_letter = "" if all(language.alphabet for language in side.languages) else r"\pL\pM"
    escaped = "".join(rf"\x{{{ord(character):x}}}" for character in sorted(set(allowed)))
    return side.text.str.contains(f"[^{any_letter}{escaped}]")


@register_filter("script", description="Too few of the letters are in the language's script.")
def has_wrong_script(rows: pl.DataFrame, side: Side, rule: rules.Script) -> RejectionMask:
    if not side.language.script:
        return pl.lit(False)
    foreign_letter = rf"[\pL--\p{{{side.language.script}}}]"
    script_fraction = 1 - side.text.str.count_matches(foreign_letter) / side.text.str.count_matches(r"\pL")
    return check_candidates(rows, side.text.str.contains(foreign_letter), script_fraction < rule.min_share)


@register_filter("letter_spacing", description="Text is s p a c e d out.")
def has_letter_spacing(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    return side.text.str.contains(r"(?:^|[ „“\x22(])(?:\p{LC} ){4}\p{LC}(?:$|[ .,:;!?“”\x22)])")


@register_filter("dotted_leaders", description="A row of dots, as in a table of contents.")
def has_dotted_leaders(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    return side.text.str.contains(
        r"(?:[.·] ?){5}(?:[0-9]|$)|(?:[.·] ?){8}|(?:… ?){3}|(?:(?:\. ?){4}|… ?… ?)[0-9]+$"
    )


@register_filter("mark_inside_word", description="A question mark or a quote replaces a letter.")
def has_mark_inside_word(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    inside_word = r'\pL[?"„“”]\p{Ll}|(?:^|[ „])\?\p{Ll}'
    prose = side.text.str.replace_all(r"<[^<>]*>|[\x22”]s\b|\S*[/=%$\\{}_]\S*", " ")
    is_one_sided = ~side.other_text.str.contains(inside_word)
    # A replaced final letter resembles a question, so the other side must have no question mark.
    at_word_end = r"\pL\?(?: \p{Ll}|[.,])"
    ends_word = prose.str.contains(at_word_end) & side.other_text.str.contains(r"^[^?]+$")
    is_candidate = side.text.str.contains(f"{inside_word}|{at_word_end}")
    return check_candidates(rows, is_candidate, (prose.str.contains(inside_word) & is_one_sided) | ends_word)


@register_filter("untranslated", description="The sides are the same, or nearly.", compares_sides=True)
def is_untranslated(rows: pl.DataFrame, sides: Sides, rule: rules.Untranslated) -> RejectionMask:
    first, second = sides
    shorter, longer = _get_width_range(sides)
    min_distance = (
        pl.max_horizontal(rule.min_edits, (longer * rule.min_share).ceil())
        .cast(pl.Int64)
        .alias("min_distance")
    )

    def check_similarity(candidates: pl.DataFrame) -> Iterator[bool]:
        for first_text, second_text, min_edits in candidates.select(
            first.text, second.text, min_distance
        ).iter_rows():
            if Levenshtein.distance(first_text, second_text, score_cutoff=min_edits - 1) >= min_edits:
                yield False
            else:
                yield not (rule.spare_names and _is_plausible_copy(first_text, second_text))

    return check_candidates(rows, longer - shorter < min_distance, check_similarity)


def _is_plausible_copy(first_text: str, second_text: str) -> bool:
    """Return whether the pair is a name, a single word, or code whose few prose words were translated."""
    words, other_words = (
        [word.strip(".,:;!?\"'“”„()") for word in text.split()] for text in (first_text, second_text)
    )
    prose_words = [word for word in words if word.isalpha() and len(word) > 1]
    copied_words = [word for word in prose_words if word in other_words]
    if len(copied_words) < 0.8 * len(prose_words):
        return True
    return len(copied_words) < 2 or (len(copied_words) < 5 and not any(map(str.islower, copied_words)))


@register_filter("wrong_language", description="A side is in another language.")
def has_wrong_language(rows: pl.DataFrame, side: Side, rule: rules.WrongLanguage) -> RejectionMask:
    return detect_wrong_language(rows, side, rule.min_words)


@register_filter("lost_letters", description="ð or þ has dropped out: vi for við, ess for þess.")
def has_lost_letters(rows: pl.DataFrame, side: Side, rule: rules.Rule) -> RejectionMask:
    damage = side.language.damage
    all_letters = "".join(damage.lost_letters)
    patterns = {**damage.lost_letters, all_letters: damage.lost_letter_traces}
    is_missing = {
        letters: ~side.text.str.contains(f"(?i)[{letters}]")
        for letters, pattern in patterns.items()
        if pattern
    }
    if not is_missing:
        return pl.lit(False)
    # Only the sentence-initial capital is lowercased: any other marks a name.
    text = pl.concat_str(side.text.str.head(2).str.to_lowercase(), side.text.str.slice(2))
    # A single letter is evidence only before a word. Elsewhere it is a list item.
    text = text.str.replace_all(r"(?:^| )\pL(?:[^\pL ]|$| \PL| og | eða )", " ")
    quotes_english = side.text.str.contains(f" {build_alternation(ENGLISH.telltale_words)} ")
    text = pl.when(quotes_english).then(text.str.replace_all(r"(?:^| )(?:a|me)\b", " ")).otherwise(text)
    words = text.str.extract_all(r"[^ „“\x22(]*[^ .,:;!?„“\x22()]")
    # A word that occurs on both sides is a name or a quotation.
    words = words.list.set_difference(side.other_text.str.to_lowercase().str.extract_all(r"\pL\pL+"))
    prose = words.list.eval(pl.element().filter(pl.element().str.contains(r"^\p{Ll}+$"))).list.join(" ")
    has_damaged_word = pl.any_horizontal(
        condition & prose.str.contains(f"(?:^| )(?:{patterns[letters]})(?: |$)")
        for letters, condition in is_missing.items()
    )
    is_missing_all = pl.all_horizontal(is_missing.values())
    damaged_word = build_alternation(damage.lost_letters.values())
    is_candidate = is_missing_all | side.text.str.contains(f"(?:^| )(?i:{damaged_word})(?:[ .,]|$)")
    stripped_words = _find_stripped_words(rows[side.column], all_letters).implode()
    has_stripped_word = prose.str.split(" ").list.eval(pl.element().is_in(stripped_words)).list.any()
    return check_candidates(
        rows, is_candidate & (side.word_count >= 3), has_damaged_word | (is_missing_all & has_stripped_word)
    )


def _find_stripped_words(texts: pl.Series, letters: str) -> pl.Series:
    """Return the words of `texts` with `letters` removed, except results that are words of `texts` too."""
    sample = texts.head(_VOCABULARY_ROWS)
    intact = sample.filter(sample.str.contains(f"[{letters}]"))
    words = intact.str.extract_all(r"\pL+").explode().drop_nulls().unique().str.to_lowercase()
    # A letter near the end only distinguishes inflected forms of one word.
    stripped = words.filter(words.str.contains(rf"[{letters}]\pL{{3}}")).str.replace_all(f"[{letters}]", "")
    return stripped.filter((stripped.str.len_chars() >= 6) & ~stripped.is_in(words.implode()))


@register_filter(
    "truncated", description="One side stops short of the end of its sentence.", compares_sides=True
)
def is_truncated(rows: pl.DataFrame, sides: Sides, rule: rules.Truncated) -> RejectionMask:

    def is_side_truncated(side: Side, other_side: Side) -> pl.Series:
        length_ratio = (
            (side.width + 2) * other_side.language.length / (other_side.width * side.language.length)
        )
        is_unfinished = other_side.text.str.contains(_SENTENCE_END) & ~side.text.str.contains(_SENTENCE_END)
        if not side.language.script:
            is_unfinished &= ~side.text.str.contains(_NON_LATIN_SENTENCE_END)
        ends_abruptly = _has_abrupt_ending(side) & ~_has_abrupt_ending(other_side)
        # Each further indicator of truncation raises the length ratio that is rejected.
        max_ratio = (
            pl.when(is_unfinished & ends_abruptly)
            .then(rule.max_share * 1.25)
            .when(is_unfinished & (other_side.word_count >= 12))
            .then(rule.max_share * 1.1)
            .when((is_unfinished | ends_abruptly) & (other_side.word_count >= 3))
            .then(rule.max_share)
            .when(
                (other_side.word_count >= 7)
                & (side.word_count >= 2)
                & ~side.text.str.contains(r"[.!?][^\pL]?$")
            )
            .then(rule.max_share * 0.75)
            .otherwise(0)
        )
        return check_candidates(rows, length_ratio < rule.max_share * 1.25, length_ratio < max_ratio)

    return is_side_truncated(*sides) | is_side_truncated(*reversed(sides))


def _has_abrupt_ending(side: Side) -> pl.Expr:
    opening_word = build_alternation(side.language.opening_words or ["$^"])
    return side.text.str.contains(rf"(?:,[“”\x22]?|\pL-|\.\.\.|…| {opening_word})$")


@register_filter("length_ratio", description="One side is much longer than the other.", compares_sides=True)
def exceeds_length_ratio(rows: pl.DataFrame, sides: Sides, rule: rules.LengthRatio) -> RejectionMask:
    shorter, longer = _get_width_range(sides)
    return longer + rule.slack > (shorter + rule.slack) * rule.max_ratio


@register_filter("markup_mismatch", description="The sides have different tags.", compares_sides=True)
def has_markup_mismatch(rows: pl.DataFrame, sides: Sides, rule: rules.Rule) -> RejectionMask:
    tag = r"</[A-Za-z][\w:-]*>|<(?:br|hr|img|p|div|span|a|b|i|font)(?: [^<>]*=[^<>]*)? ?/?>"
    first, second = (
        side.text.str.extract_all(tag).list.eval(
            pl.element().str.extract(r"^<(/?[\w:-]+)").str.to_lowercase()
        )
        for side in sides
    )
    has_tag = pl.any_horizontal(side.text.str.contains("<", literal=True) for side in sides)
    return check_candidates(rows, has_tag, first.list.sort() != second.list.sort())


@register_filter("case_mismatch", description="Only one side is all in capitals.", compares_sides=True)
def has_case_mismatch(rows: pl.DataFrame, sides: Sides, rule: rules.Rule) -> RejectionMask:
    first, second = (side.text.str.contains(r"^\P{Ll}*\p{Lu}\P{Ll}*$") for side in sides)
    return first != second


@register_filter(
    "symbol_mismatch",
    description="The sides differ in how many colons and semicolons, or bullets, they have.",
    compares_sides=True,
)
def has_symbol_mismatch(rows: pl.DataFrame, sides: Sides, rule: rules.Rule) -> RejectionMask:
    first, second = sides
    return pl.any_horizontal(
        first.text.str.count_matches(symbols) != second.text.str.count_matches(symbols)
        for symbols in ("[:;]", "•")
    )


@register_filter("numbers", description="The sides have different numbers.", compares_sides=True)
def has_number_mismatch(rows: pl.DataFrame, sides: Sides, rule: rules.Numbers) -> RejectionMask:
    first, second = sides
    has_digit = pl.any_horizontal(side.text.str.contains("[0-9]") for side in sides)
    first_digits, second_digits = (side.text.str.extract_all("[0-9]+") for side in sides)
    if rule.compare == "digits":
        return check_candidates(rows, has_digit, first_digits.list.sort() != second_digits.list.sort())

    def compare_values(candidates: pl.DataFrame) -> Iterator[bool]:
        for first_text, second_text in candidates.select(first.text, second.text).iter_rows():
            only_first, only_second = find_unmatched_numbers(
                first_text, first.language.code, second_text, second.language.code
            )
            unmatched = only_first + only_second
            is_reworded = (
                len(unmatched) == 1
                and len(unmatched[0]) <= 2
                and len(first_text.split()) >= rule.reworded_from
            )
            yield bool(unmatched) and not is_reworded

    def compare_quantities(candidates: pl.DataFrame) -> Iterator[bool]:
        for first_text, second_text in candidates.select(first.text, second.text).iter_rows():
            yield bool(
                find_changed_quantities(first_text, first.language.code, second_text, second.language.code)
            )

    has_quantity = pl.any_horizontal(side.text.str.contains(CANDIDATE_PATTERN) for side in sides)
    # Equal digit sequences imply equal values, unless a separator is ambiguous.
    first_separator, second_separator = (side.text.str.extract(r"[0-9]([.,])[0-9]{3}") for side in sides)
    needs_parsing = (first_digits != second_digits) | (first_separator == second_separator).fill_null(False)
    return check_candidates(
        rows, has_digit, lambda candidates: check_candidates(candidates, needs_parsing, compare_values)
    ) | check_candidates(rows, has_quantity, compare_quantities)


def _get_width_range(sides: Sides) -> tuple[pl.Expr, pl.Expr]:
    widths = [side.width for side in sides]
    return pl.min_horizontal(widths), pl.max_horizontal(widths)


def _match_custom_rule(rows: pl.DataFrame, side: Side, rule: rules.CustomRule) -> RejectionMask:
    return (
        side.text.str.contains(rule.pattern) if rule.language in (None, side.language.code) else pl.lit(False)
    )


class FilterChain:
    """The enabled filters, followed by the user's `reject` rules."""

    def __init__(self, settings: rules.CleanSettings, sides: Sides) -> None:
        self._sides = sides
        # (rule name, function, side or sides, rule settings)
        self._steps: list[tuple[str, FilterFunction, Side | Sides, Any]] = []
        for name, registered in FILTERS.items():
            if not (rule := getattr(settings, name)).enabled:
                continue
            if not registered.compares_sides:
                self._steps += [(name, registered.function, side, rule) for side in sides]
            elif len(sides) == 2:
                self._steps.append((name, registered.function, sides, rule))
        self._steps += [
            (rule.name, _match_custom_rule, side, rule) for rule in settings.reject for side in sides
        ]

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return `rows` with `reason` set to the name of the first filter that matches each."""
        reasons = rows["reason"].clone()
        remaining = rows.filter(pl.col("reason").is_null()).select(
            "row", *(side.column for side in self._sides)
        )
        remaining = remaining.with_columns(
            column for side in self._sides for column in side.build_length_columns()
        )
        for name, function, sides, rule in self._steps:
            mask = function(remaining, sides, rule)
            is_rejected = mask if isinstance(mask, pl.Series) else evaluate_expression(remaining, mask)
            if is_rejected.any():
                reasons.scatter(remaining["row"].filter(is_rejected), name)
                remaining = remaining.filter(~is_rejected)
        return rows.with_columns(reasons)
