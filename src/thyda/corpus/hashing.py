"""A hash of sentence pairs for sampling. Unlike Polars' `hash()`, it never changes between releases."""

import zlib

import numpy as np
import polars as pl


def compute_sample_keys(pairs: pl.DataFrame) -> pl.Series:
    """Return the CRC-32 of each row of the text columns of `pairs`, joined by a tab.

    With 32 bits, collisions are expected: a key orders rows, but does not identify one.
    """
    rows = pairs.select(pl.concat_str(pl.all(), separator="\t").cast(pl.Binary)).to_series()
    return pl.Series("sample_key", np.fromiter(map(zlib.crc32, rows.to_list()), np.uint32, len(rows)))
