"""A cache of a frozen encoder's outputs, so that each sentence is encoded once."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

# 2.8M source tokens at LaBSE's width. Sentences beyond the limit are encoded on every use.
MAX_CACHE_BYTES = 4 * 2**30
STORED_DTYPE = torch.bfloat16


class EncoderCache:
    """Requires unpacked batches, with one sentence per row.

    Rounding depends on which rows are encoded together. The cache is on disk, with one transaction per
    batch, so that a resumed run reads the same states as an uninterrupted one.
    """

    def __init__(self, path: Path, encode: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._path = path
        self._encode = encode
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path)
        self._database.execute("CREATE TABLE IF NOT EXISTS states (source BLOB PRIMARY KEY, hidden BLOB)")

    @torch.no_grad()
    def encode(self, source: Tensor, segments: Tensor) -> Tensor:
        """[rows, length] to [rows, length, width]."""
        lengths = segments.count_nonzero(1).tolist()
        keys = [row[:length].numpy().tobytes() for row, length in zip(source, lengths, strict=True)]
        query = "SELECT hidden FROM states WHERE source = ?"
        stored = {key: row[0] for key in keys for row in self._database.execute(query, [key])}
        if missing := [index for index, key in enumerate(keys) if key not in stored]:
            hidden = self._encode(source[missing], segments[missing]).to(STORED_DTYPE).view(torch.uint8)
            added = {
                keys[index]: row[: lengths[index]].numpy().tobytes()
                for index, row in zip(missing, hidden, strict=True)
            }
            stored |= added
            if self._path.stat().st_size < MAX_CACHE_BYTES:
                with self._database:
                    self._database.executemany("INSERT INTO states VALUES (?, ?)", added.items())
        states = torch.frombuffer(bytearray().join(stored[key] for key in keys), dtype=STORED_DTYPE)
        memory = torch.zeros(*source.shape, len(states) // sum(lengths))
        memory[segments != 0] = states.view(sum(lengths), -1).float()
        return memory

    def delete(self) -> None:
        self._database.close()
        self._path.unlink()
