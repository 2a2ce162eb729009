"""The interface of a decoding backend. CTranslate2 is the default, and `thyda.modeling` has PyTorch's."""

from dataclasses import dataclass
from typing import Protocol

Tokens = list[str]
# With `block_repeats`, no n-gram of this size is generated twice.
NO_REPEAT_NGRAM_SIZE = 3


@dataclass(frozen=True)
class DecodingOptions:
    beam_size: int = 4
    # Sample each token from the full distribution, instead of beam search.
    sample: bool = False
    # For retrying a sentence whose translation is a repetition loop.
    block_repeats: bool = False


class Engine(Protocol):
    # The number of batches that can run concurrently.
    worker_count: int
    batch_tokens: int
    # Whether two small batches finish sooner than one large one, as on a CPU.
    prefers_even_batches: bool

    def generate(
        self, sources: list[Tokens], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> list[Tokens]:
        """For one batch, at most `max_length` tokens that follow `decoder_prefix`, without the end token."""

    def score(
        self, sources: list[Tokens], decoder_prefix: Tokens, targets: list[Tokens]
    ) -> list[list[float]]:
        """For one batch, the log-probability of each target token and of the end token."""
