"""The rates and input sizes from which each stage estimates its cost. docs/benchmarks.md has the rates.

A size that is unknown before a download is NaN, which propagates to every estimate that depends on it.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from thyda.corpus.sources import Source
from thyda.files import get_size_bytes
from thyda.workflow.stage import Stage, StageOutput

STARTUP_SECONDS = 3
# All rates are for one CPU core. This one is for a sentence encoder of LaBSE's size.
EMBED_BYTES_PER_SECOND = 2.2e3
DECODING_FLOPS = 90e9
SENTENCE_BYTES = 130
SENTENCE_TOKENS = 35
COMPRESSION_RATIO = 3
COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2", ".zst", ".zip", ".parquet")


class CostEstimate(NamedTuple):
    core_seconds: float = 0
    disk_bytes: float = 0
    # The sizes of the stage's outputs, for the estimates of later stages.
    text_bytes: float = 0
    parameter_count: float = 0
    vocabulary_size: float = 0


def estimate_cost(stage: Stage) -> CostEstimate:
    estimate: CostEstimate = stage.estimate
    return estimate


def estimate_startup(**_: Any) -> CostEstimate:
    """The estimator of a stage whose own work is negligible."""
    return CostEstimate(STARTUP_SECONDS)


def estimate_text_bytes(text: Any, max_sentences: int | None = None) -> float:
    """`text` is a corpus, a stage's output, or any nesting of them in lists and mappings."""
    if max_sentences:
        return min(max_sentences * SENTENCE_BYTES, estimate_text_bytes(text))
    if isinstance(text, StageOutput):
        return estimate_cost(text.stage).text_bytes
    if isinstance(text, Source):
        sizes = (
            get_size_bytes(path) * (COMPRESSION_RATIO if path.suffix in COMPRESSED_SUFFIXES else 1)
            for path in text.paths
        )
        return math.nan if text.is_remote else sum(sizes)
    return sum(map(estimate_text_bytes, text.values() if isinstance(text, Mapping) else text))


def estimate_parameter_count(model: StageOutput | Path | str) -> float:
    if isinstance(model, StageOutput):
        return estimate_cost(model.stage).parameter_count
    if not isinstance(model, Path):
        return math.nan
    weight_files = [*model.glob("*.safetensors")] or [*model.glob("*.bin")]
    return sum(map(get_size_bytes, weight_files)) / 4 or get_size_bytes(model)


def estimate_decoding(model: StageOutput | Path, text_bytes: float, beam: int) -> CostEstimate:
    token_count = text_bytes / SENTENCE_BYTES * SENTENCE_TOKENS * (beam + 1)
    seconds = 2 * estimate_parameter_count(model) * token_count / DECODING_FLOPS
    return CostEstimate(seconds, 2 * text_bytes, 2 * text_bytes)
