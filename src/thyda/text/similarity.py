"""Comparing sentences by their embeddings, for the layers that cannot load an encoder themselves."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# [sentence, width], each row of unit length.
type Embeddings = NDArray[np.float32]
type Embedder = Callable[[Sequence[str]], Embeddings]

# Bounds the memory that embeddings take.
CHUNK_PAIRS = 2048


def parse_encoder_location(value: Any) -> Path | str:
    """A directory becomes a Path, which a stage's key includes by contents. A hub name stays a string."""
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError(
            f"expected a directory or a hub name such as sentence-transformers/LaBSE, got {value!r}"
        )
    if (path := Path(value).expanduser()).is_dir():
        return path
    if isinstance(value, Path) or value.startswith((".", "/", "~")) or value.count("/") > 1:
        raise ValueError(f"there is no model directory at {path}")
    return value


EncoderLocation = Annotated[Path | str, BeforeValidator(parse_encoder_location), PlainSerializer(str)]


def compute_similarities(embed: Embedder, first: Sequence[str], second: Sequence[str]) -> list[float]:
    """Return the cosine of each sentence of `first` with the one at the same index of `second`."""
    similarities = []
    for start in range(0, len(first), CHUNK_PAIRS):
        rows = slice(start, start + CHUNK_PAIRS)
        similarities += (embed(first[rows]) * embed(second[rows])).sum(1).tolist()
    return similarities
