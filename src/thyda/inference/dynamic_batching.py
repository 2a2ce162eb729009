"""Dynamic batching: merging the requests of several threads into shared engine batches."""

import threading
import time
from dataclasses import dataclass

from thyda.errors import ThydaError
from thyda.inference.engine import DecodingOptions, Engine, Tokens

# A request's deadline is this delay times its fraction of a full batch, so small requests run first.
MAX_QUEUE_DELAY_SECONDS = 2.0


@dataclass(eq=False)
class _QueuedRequest:
    sources: list[Tokens]
    decoder_prefix: Tokens
    options: DecodingOptions
    max_length: int
    deadline: float
    result: list[Tokens] | BaseException | None = None


class DynamicBatcher:
    """A caller that finds an idle worker runs the queued requests, so a single request has no delay."""

    def __init__(self, engine: Engine, close_event: threading.Event | None = None) -> None:
        """Once `close_event` is set, `generate` raises ThydaError."""
        self._engine = engine
        self._close_event = close_event or threading.Event()
        self.worker_count = engine.worker_count
        self.batch_tokens = engine.batch_tokens
        self.prefers_even_batches = engine.prefers_even_batches
        self._condition = threading.Condition()
        self._queue: list[_QueuedRequest] = []
        self._idle_worker_count = engine.worker_count

    def generate(
        self, sources: list[Tokens], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> list[Tokens]:
        if self._close_event.is_set():
            raise ThydaError("the translator was closed")
        fill_fraction = sum(map(len, sources)) / self.batch_tokens
        request = _QueuedRequest(
            sources,
            decoder_prefix,
            search,
            max_length,
            time.monotonic() + MAX_QUEUE_DELAY_SECONDS * fill_fraction,
        )
        with self._condition:
            self._queue.append(request)
        while batch := self._wait_for_batch(request):
            self._run_batch(batch)
        if isinstance(request.result, BaseException):
            raise request.result
        assert request.result is not None
        return request.result

    def score(
        self, sources: list[Tokens], decoder_prefix: Tokens, targets: list[Tokens]
    ) -> list[list[float]]:
        return self._engine.score(sources, decoder_prefix, targets)

    def _wait_for_batch(self, own_request: _QueuedRequest) -> list[_QueuedRequest]:
        """Wait for a worker and return the requests to run on it, or [] once `own_request` is done."""
        with self._condition:
            self._condition.wait_for(
                lambda: (
                    own_request.result is not None or (self._idle_worker_count and own_request in self._queue)
                )
            )
            if own_request.result is not None:
                return []
            first, *others = sorted(self._queue, key=lambda request: request.deadline)
            batch = [first]
            token_count = sum(map(len, first.sources))
            for request in others:
                size = sum(map(len, request.sources))
                is_compatible = (
                    request.decoder_prefix == first.decoder_prefix and request.options == first.options
                )
                if is_compatible and token_count + size <= self.batch_tokens:
                    batch.append(request)
                    token_count += size
            self._queue = [request for request in self._queue if request not in batch]
            self._idle_worker_count -= 1
            return batch

    def _run_batch(self, batch: list[_QueuedRequest]) -> None:
        sources = [source for request in batch for source in request.sources]
        try:
            max_length = max(request.max_length for request in batch)
            outputs = iter(
                self._engine.generate(sources, batch[0].decoder_prefix, batch[0].options, max_length)
            )
            for request in batch:
                request.result = [next(outputs) for _ in request.sources]
        except BaseException as error:
            for request in batch:
                request.result = error
        with self._condition:
            self._idle_worker_count += 1
            self._condition.notify_all()
