"""Rejects duplicates and overlap with held-out sets, storing only a 64-bit hash of each row.

The hashes are only compared for equality within a run, so Polars' release-dependent `hash()` is safe here.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thyda.corpus.cleaning.rows import Side, Sides
from thyda.corpus.cleaning.settings import CleanSettings

HashArray = NDArray[np.uint64]

# A number, with the capitals and hyphens that make it a product code: AB-1234X.
_NUMBER = r"(?:[A-Z]+-?)?[0-9][0-9A-Z.,:-]*"
_NON_ALPHANUMERIC = r"[^\pL\pM\pN]+"


class KeySet:
    """A set of hashes at 8 bytes each: sorted runs, merged so that their number stays logarithmic."""

    def __init__(self) -> None:
        self._runs: list[HashArray] = []

    def add(self, keys: HashArray) -> NDArray[np.bool_]:
        """Add `keys`, and return a mask of those already in the set or earlier in `keys`."""
        distinct, first_indices = np.unique(keys, return_index=True)
        is_new = np.ones(len(distinct), bool)
        for run in self._runs:
            is_new &= run[np.minimum(np.searchsorted(run, distinct), len(run) - 1)] != distinct
        run = distinct[is_new]
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")
        if len(run):
            self._runs.append(run)
        seen = np.ones(len(keys), bool)
        seen[first_indices[is_new]] = False
        return seen


class Deduplicator:
    def __init__(self, settings: CleanSettings, sides: Sides) -> None:
        self._settings = settings
        self._sides = sides
        self._seen = {
            name: KeySet() for name in ("duplicate", "near_duplicate") if getattr(settings, name).enabled
        }
        self._held_out: dict[str, pl.Series] = {}

    def add_held_out(self, side: Side, sentences: pl.DataFrame) -> None:
        if self._settings.held_out.enabled:
            normalized = sentences.select(self._normalize_text(side)).filter(side.text.str.contains(r"\pL"))
            self._held_out[side.column] = normalized.to_series().hash().implode()

    def add_hashes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the hash columns and reject held-out overlap. Batches may be processed concurrently."""
        columns = [side.column for side in self._sides]
        rows = rows.with_columns(duplicate=pl.struct(columns).hash())
        if not self._held_out and "near_duplicate" not in self._seen:
            return rows
        normalized = rows.select(self._normalize_text(side).hash() for side in self._sides)
        for column, held_out in self._held_out.items():
            rows = mark_rejected_rows(rows, normalized[column].is_in(held_out), "held_out")
        return rows.with_columns(near_duplicate=normalized.hash_rows())

    def reject_duplicates(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Reject repeats of earlier rows. Batches must be passed in input order."""
        for name, seen in self._seen.items():
            is_kept = rows["reason"].is_null().to_numpy()
            is_duplicate = np.zeros(len(rows), bool)
            is_duplicate[is_kept] = seen.add(rows[name].to_numpy()[is_kept])
            rows = mark_rejected_rows(rows, pl.Series(is_duplicate), name)
        return rows

    def _normalize_text(self, side: Side) -> pl.Expr:
        text = side.text
        if self._settings.near_duplicate.ignore_numbers:
            text = text.str.replace_all(_NUMBER, "0")
        return text.str.to_lowercase().str.replace_all(_NON_ALPHANUMERIC, "")


def mark_rejected_rows(rows: pl.DataFrame, condition: pl.Series, rule: str) -> pl.DataFrame:
    """Set `reason` to `rule` where `condition` holds and `reason` is still null."""
    return rows.with_columns(pl.col("reason").fill_null(pl.when(condition).then(pl.lit(rule))))
