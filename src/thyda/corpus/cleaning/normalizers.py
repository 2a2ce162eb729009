"""Normalizers: rules that repair a row's text.

They run in order of definition. Mojibake comes first, as it may contain soft hyphens and unusual spaces.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import polars as pl

from thyda.corpus.cleaning import damage
from thyda.corpus.cleaning.rows import Side, Sides, build_alternation, evaluate_expression
from thyda.corpus.cleaning.settings import CleanSettings, Replacement

# Takes the rows that match the trigger pattern, and the whole batch's text in the same language.
NormalizeFunction = Callable[[pl.DataFrame, pl.Series], pl.Series]


@dataclass(frozen=True)
class Normalizer:
    # A cheap pattern that selects the rows to pass to `transform`.
    trigger_pattern: str
    transform: NormalizeFunction


# Returns None for a side whose language the rule does not apply to.
NormalizerFactory = Callable[[Side], Normalizer | None]


@dataclass(frozen=True)
class RegisteredNormalizer:
    factory: NormalizerFactory
    description: str


NORMALIZERS: dict[str, RegisteredNormalizer] = {}


def register_normalizer(name: str, *, description: str) -> Callable[[NormalizerFactory], NormalizerFactory]:
    """Register a normalizer's factory. `name` is its key in `CleanSettings` and in reports."""

    def register(factory: NormalizerFactory) -> NormalizerFactory:
        NORMALIZERS[name] = RegisteredNormalizer(factory, description)
        return factory

    return register


def _build_regex_normalizer(side: Side, trigger_pattern: str, *substitutions: tuple[str, str]) -> Normalizer:
    text = side.text
    for pattern, replacement in substitutions:
        text = text.str.replace_all(pattern, replacement)
    return Normalizer(trigger_pattern, lambda rows, _: evaluate_expression(rows, text))


def _build_text_normalizer(side: Side, trigger_pattern: str, transform: Callable[[str], str]) -> Normalizer:
    return Normalizer(
        trigger_pattern, lambda rows, _: pl.Series(list(map(transform, rows[side.column])), dtype=pl.String)
    )


@register_normalizer("mojibake", description="UTF-8 that was read as another encoding: Ã¾aÃ° for það.")
def fix_mojibake(side: Side) -> Normalizer:
    return _build_text_normalizer(side, damage.MOJIBAKE_PATTERN, damage.fix_mojibake)


@register_normalizer(
    "entities", description="HTML entities for letters and quotes, in text that has no markup."
)
def unescape_entities(side: Side) -> Normalizer:
    entity = r"&(?:[A-Za-z](?:acute|uml|grave|circ|tilde|ring|slash)|(?i:eth|thorn|aelig)|quot|apos|nbsp|[lrb][sd]quo|[mn]dash|hellip|#[0-9]{2,5}|#x[0-9a-fA-F]{2,4});| &amp; "  # noqa: E501

    def unescape_text(text: str) -> str:
        if re.search("<|&lt;", text):
            return text
        return re.sub(entity, lambda match: html.unescape(match[0]), text)

    return _build_text_normalizer(side, entity, unescape_text)


@register_normalizer(
    "wrong_codepage", description="Letters of another code page: şağ for það. Turkish names stay."
)
def fix_codepage(side: Side) -> Normalizer | None:
    profile = side.language.damage
    if not profile.misread_letters:
        return None

    def fix_rows(rows: pl.DataFrame, _: pl.Series) -> pl.Series:
        pairs = zip(rows[side.column], evaluate_expression(rows, side.other_text), strict=True)
        return pl.Series([damage.fix_codepage(text, other, profile) for text, other in pairs])

    return Normalizer(f"[{''.join(profile.misread_letters)}]", fix_rows)


@register_normalizer("soft_hyphens", description="Soft hyphens.")
def remove_soft_hyphens(side: Side) -> Normalizer:
    conjunction = build_alternation(side.language.damage.after_hanging_hyphen or ["$^"])
    # A soft hyphen before a conjunction such as "og" is a mistyped suspended hyphen.
    return _build_regex_normalizer(
        side, r"\xad", (rf"(\pL)\xad( {conjunction} )", "${1}-${2}"), (r"\xad(?:\r?\n *)?", "")
    )


@register_normalizer(
    "invisible", description="Control characters, colour codes, zero-width spaces and byte order marks."
)
def remove_invisible_characters(side: Side) -> Normalizer:
    invisible = r"[\x00-\x08\x0e-\x1f\x7f\u200b\u2060\ufeff]"
    return _build_regex_normalizer(side, invisible, (rf"\x1b\[[0-9;]*m|{invisible}", ""))


@register_normalizer("ligatures", description="Typeset ligatures: ﬁ for fi.")
def expand_ligatures(side: Side) -> Normalizer:
    letters = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
    return Normalizer("[ﬀ-ﬆ]", lambda rows, _: rows[side.column].str.replace_many(letters))


@register_normalizer("spaces", description="Runs of spaces, tabs, line breaks and odd spaces.")
def normalize_whitespace(side: Side) -> Normalizer:
    return _build_regex_normalizer(side, r"[\s&&[^ ]]|  |^ | $", (r"\s{2,}|[\s&&[^ ]]", " "), ("^ | $", ""))


@register_normalizer(
    "broken_words",
    description="Words broken at the end of a line: útflutn- ingur, but not inn- og útflutningur.",
)
def join_broken_words(side: Side) -> Normalizer | None:
    if not side.language.damage.after_hanging_hyphen:
        return None
    return Normalizer(
        r"\pL-\s+\p{Ll}",
        lambda rows, batch: damage.dehyphenate_words(rows[side.column], batch, side.language),
    )


@register_normalizer("comma_quotes", description='Two commas for an opening quote: ,,svona" for „svona“.')
def fix_comma_quotes(side: Side) -> Normalizer | None:
    opening, closing = side.language.quotes
    if opening != "„":
        return None
    start = r"(^|[\s(\[:]),, ?([\pL\pN.…])"
    quotation = start + r"""([^"“”„]*?)(?:["“”]|''|``|´´)"""
    return _build_regex_normalizer(
        side, ",,", (quotation, f"${{1}}„${{2}}${{3}}{closing}"), (start, "${1}„${2}")
    )


@register_normalizer("quotes", description="Pairs of double quotes, to the language's own.")
def normalize_quotes(side: Side) -> Normalizer:
    opening, closing = side.language.quotes
    pair = r'(^|[\s(\[])["“„]([^\s"“”„](?:[^"“”„<>]*[^\s"“”„])?)["“”]'
    return _build_regex_normalizer(side, '["“„]', (pair, f"${{1}}{opening}${{2}}{closing}"))


@register_normalizer("dashes", description="Every dash, to a hyphen.")
def normalize_dashes(side: Side) -> Normalizer:
    dash = r"[\u2010-\u2015\u2212]"
    return _build_regex_normalizer(side, dash, (dash, "-"))


def _build_custom_normalizer(rule: Replacement, side: Side) -> Normalizer | None:
    applies = rule.language in (None, side.language.code)
    return _build_regex_normalizer(side, rule.pattern, (rule.pattern, rule.by)) if applies else None


class NormalizerChain:
    """The enabled normalizers, followed by the user's `replace` rules."""

    def __init__(self, settings: CleanSettings, sides: Sides) -> None:
        # The built-in rules share one scan of the text. A user's pattern may not be combinable with others.
        groups: list[dict[str, NormalizerFactory]] = [
            {name: entry.factory for name, entry in NORMALIZERS.items() if getattr(settings, name).enabled}
        ]
        for rule in settings.replace:
            groups.append({rule.name: partial(_build_custom_normalizer, rule)})
        self._groups: list[tuple[Side, dict[str, Normalizer]]] = []
        for factories, side in product(groups, sides):
            if normalizers := {
                name: built for name, factory in factories.items() if (built := factory(side))
            }:
                self._groups.append((side, normalizers))

    def __call__(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the normalized rows, and a table of changes: `row`, `rule`, `before` and `after`."""
        changes = [pl.DataFrame(schema={"row": pl.UInt32, "rule": str, "before": str, "after": str})]
        for side, normalizers in self._groups:
            batch = rows[side.column]
            any_trigger = "|".join(normalizer.trigger_pattern for normalizer in normalizers.values())
            indices = batch.str.contains(any_trigger).arg_true()
            if indices.is_empty():
                continue
            candidates = rows[indices]
            for name, normalizer in normalizers.items():
                candidates, changed = _apply_normalizer(normalizer, candidates, side.column, batch)
                if changed is not None:
                    changes.append(changed.select("row", pl.lit(name).alias("rule"), "before", "after"))
            rows = rows.with_columns(batch.clone().scatter(indices, candidates[side.column]))
        return rows, pl.concat(changes)


def _apply_normalizer(
    normalizer: Normalizer, rows: pl.DataFrame, column: str, batch: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    indices = rows[column].str.contains(normalizer.trigger_pattern).arg_true()
    if indices.is_empty():
        return rows, None
    matching = rows[indices]
    after = normalizer.transform(matching, batch)
    changed = matching.select("row", before=column, after=after).filter(pl.col("before") != pl.col("after"))
    return rows.with_columns(rows[column].clone().scatter(indices, after)), changed
