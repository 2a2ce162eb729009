"""Cancelling one request's translation without affecting the others that share its model."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from threading import Event

from thyda.errors import ThydaError
from thyda.inference.engine import DecodingOptions, Engine, Tokens
from thyda.inference.generator import SequenceGenerator
from thyda.text.codec import Direction
from thyda.translation.translator import Translator

# The event that cancels the request which the current thread serves.
CANCEL_EVENT: ContextVar[Event] = ContextVar("cancel_event")


class _CancellableEngine:
    def __init__(self, engine: Engine, cancel_event: Event) -> None:
        self._engine = engine
        self._cancel_event = cancel_event
        self.worker_count = engine.worker_count
        self.batch_tokens = engine.batch_tokens
        self.prefers_even_batches = engine.prefers_even_batches

    def generate(
        self, sources: list[Tokens], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> list[Tokens]:
        if self._cancel_event.is_set():
            raise ThydaError("the request was cancelled")
        return self._engine.generate(sources, decoder_prefix, search, max_length)

    def score(
        self, sources: list[Tokens], decoder_prefix: Tokens, targets: list[Tokens]
    ) -> list[list[float]]:
        return self._engine.score(sources, decoder_prefix, targets)


class _CancellableGenerator(SequenceGenerator):
    def generate(
        self, sources: Sequence[Tokens], direction: Direction, search: DecodingOptions
    ) -> list[Tokens]:
        # The event is bound here, since batches run on pool threads, which inherit no context variables.
        engine = _CancellableEngine(self.engine, CANCEL_EVENT.get(Event()))
        generator = SequenceGenerator(self.manifest, self.sequence_encoder, engine)
        return generator.generate(sources, direction, search)


class CancellableTranslator(Translator):
    """Raises ThydaError before the next batch once the caller's `CANCEL_EVENT` is set."""

    def load_generator(self, directory: Path) -> SequenceGenerator:
        generator = super().load_generator(directory)
        return _CancellableGenerator(generator.manifest, generator.sequence_encoder, generator.engine)
