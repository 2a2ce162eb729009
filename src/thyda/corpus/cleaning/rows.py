"""Helpers for cleaning rules: the sides of a row, and expensive checks restricted to candidate rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from thyda.text.languages import Language, get_language

# Fixed names, since a language code could collide with another column's name.
TEXT_COLUMNS = ("first", "second")


@dataclass(frozen=True)
class Side:
    column: str
    language: Language
    # The other side's column, unless the text is monolingual.
    other_column: str | None
    # The languages of the whole row.
    languages: tuple[Language, ...]

    @classmethod
    def from_codes(cls, codes: Sequence[str]) -> tuple[Self, ...]:
        other_columns = TEXT_COLUMNS[::-1] if len(codes) == 2 else (None,)
        profiles = tuple(map(get_language, codes))
        return tuple(
            cls(*fields, profiles) for fields in zip(TEXT_COLUMNS, profiles, other_columns, strict=False)
        )

    @property
    def text(self) -> pl.Expr:
        return pl.col(self.column)

    @property
    def other_text(self) -> pl.Expr:
        return pl.col(self.other_column) if self.other_column else pl.lit("")

    @property
    def word_count(self) -> pl.Expr:
        return pl.col(f"{self.column}_words")

    @property
    def width(self) -> pl.Expr:
        return pl.col(f"{self.column}_width")

    def build_length_columns(self) -> list[pl.Expr]:
        """Return the columns that `word_count` and `width` read."""
        words = self.text.str.count_matches(" ", literal=True) + 1
        width = self.text.str.len_chars()
        if not self.language.script:
            # A Chinese, Japanese or Korean character is equivalent to about three letters.
            cjk_count = self.text.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
            words = pl.max_horizontal(words, cjk_count // 2)
            width += 2 * cjk_count
        return [words.alias(f"{self.column}_words"), width.alias(f"{self.column}_width")]


Sides = Sequence[Side]


def build_alternation(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(words)})"


def evaluate_expression(rows: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    """Evaluate `expression` on `rows`, broadcasting a literal to every row."""
    return rows.with_columns(result=expression)["result"]


def check_candidates(
    rows: pl.DataFrame, is_candidate: pl.Expr, check: pl.Expr | Callable[[pl.DataFrame], Iterable[bool]]
) -> pl.Series:
    """Return a mask of the rows where both `is_candidate` and `check` hold. `check` sees only candidates."""
    mask = evaluate_expression(rows, is_candidate)
    indices = mask.arg_true()
    if indices.is_empty():
        return mask
    candidates = rows[indices]
    results = (
        evaluate_expression(candidates, check)
        if isinstance(check, pl.Expr)
        else pl.Series(check(candidates), dtype=pl.Boolean)
    )
    return mask.scatter(indices, results)
