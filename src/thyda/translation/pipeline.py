"""Translating blocks in one direction, for the command line, the Python API and the server."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.text.codec import Direction
from thyda.text.markup import SENTINEL_PATTERN, Block
from thyda.translation.attempt import DirectionContext
from thyda.translation.glossary import Glossary
from thyda.translation.messages import expand_message
from thyda.translation.placeholders import PlaceholderMasker
from thyda.translation.prepared_block import PreparedBlock, Sentence
from thyda.translation.quality_checks import QualityIssue
from thyda.translation.retry import DecodeRequest, RetryCoroutine, translate_with_retries

__all__ = ["Pipeline", "Sentence"]

# Text rarely has more than one token per character, hints included, so shorter text is not tokenized.
SAFE_LENGTH_FRACTION = 0.9
# An upper bound, which avoids tokenizing a huge line at every level of recursive splitting.
MAX_CHARACTERS_PER_TOKEN = 20
# The preceding sentences.
Context = tuple[str, ...]


def _skip_segment(segment: str) -> RetryCoroutine:
    """For a segment that exceeds the model's limit and has no whitespace to split at."""
    yield DecodeRequest([])
    return segment, {QualityIssue.UNTRANSLATED}


class Pipeline:
    def __init__(
        self,
        generator: SequenceGenerator,
        direction: Direction,
        options: DecodingOptions,
        glossary: Glossary | None,
    ) -> None:
        self._generator = generator
        self._direction = direction
        self._options = options
        self._max_source_tokens = generator.get_max_source_tokens(direction)
        self._masker = PlaceholderMasker(generator.sequence_encoder, direction)
        self._direction_context = DirectionContext(
            direction,
            self._masker,
            glossary.create_matcher(direction) if glossary else None,
            frozenset(generator.manifest.capabilities.augmentations),
        )

    def create_history(self) -> deque[str]:
        return deque(maxlen=self._generator.manifest.context_sentence_count)

    def translate(
        self, blocks: Sequence[Block], history: deque[str]
    ) -> tuple[list[Block], list[list[Sentence]]]:
        """Each block's translation, and its sentences. `history` carries the context between calls."""
        messages = [expand_message(block, self._direction) for block in blocks]
        parts = [
            message.blocks if message else [block] for block, message in zip(blocks, messages, strict=True)
        ]
        results = iter(self._translate_blocks(chain.from_iterable(parts), history))
        translated_blocks: list[Block] = []
        sentences: list[list[Sentence]] = []
        for message, part in zip(messages, parts, strict=True):
            translations, part_sentences = zip(*islice(results, len(part)), strict=True)
            translated_blocks.append(message.rebuild(translations) if message else translations[0])
            sentences.append(list(chain.from_iterable(part_sentences)))
        return translated_blocks, sentences

    def _translate_blocks(
        self, blocks: Iterable[Block], history: deque[str]
    ) -> list[tuple[Block, list[Sentence]]]:
        prepared_blocks = [
            PreparedBlock(block, self._masker, self._direction, self._is_within_limit) for block in blocks
        ]
        coroutines = [
            translate_with_retries(segment, block.codes, self._direction_context)
            if self._is_within_limit(segment)
            else _skip_segment(segment)
            for block in prepared_blocks
            for segment in block.segments
        ]
        contexts = dict(enumerate(self._iter_contexts(prepared_blocks, history)))
        results = iter(self._run_coroutines(coroutines, contexts))
        return [block.assemble(islice(results, len(block.segments))) for block in prepared_blocks]

    def _iter_contexts(self, blocks: Iterable[PreparedBlock], history: deque[str]) -> Iterator[Context]:
        """The context of each sentence. A block without sentences, such as a blank line, resets it."""
        if not history.maxlen:
            return
        for block in blocks:
            if not block.segments:
                history.clear()
            for segment in block.segments:
                yield tuple(history)
                history.append(self._masker.normalize_text(SENTINEL_PATTERN.sub(" ", segment)))

    def _is_within_limit(self, text: str) -> bool:
        if len(text) < SAFE_LENGTH_FRACTION * self._max_source_tokens:
            return True
        if len(text) > MAX_CHARACTERS_PER_TOKEN * self._max_source_tokens:
            return False
        tokens = self._generator.sequence_encoder.tokenize_source(text, self._direction.source)
        return len(tokens) <= self._max_source_tokens

    def _run_coroutines(
        self, coroutines: list[RetryCoroutine], contexts: Mapping[int, Context]
    ) -> list[tuple[str, set[QualityIssue]]]:
        results = {}
        responses: Mapping[int, Any] = dict.fromkeys(range(len(coroutines)))
        while responses:
            requests = {}
            for index, response in responses.items():
                try:
                    requests[index] = coroutines[index].send(response)
                except StopIteration as stop:
                    results[index] = stop.value
            responses = self._decode_requests(requests, contexts)
            # Later requests are retries and fragments, which translate better without context.
            contexts = {}
        return [results[index] for index in range(len(coroutines))]

    def _decode_requests(
        self, requests: Mapping[int, DecodeRequest], contexts: Mapping[int, Context]
    ) -> dict[int, list[str]]:
        """Decode each distinct (text, context) input once for each value of `block_repeats`."""
        inputs = {
            index: [(text, contexts.get(index, ())) for text in request.texts]
            for index, request in requests.items()
        }
        responses: dict[int, list[str]] = {}
        for block_repeats in {request.block_repeats for request in requests.values()}:
            indices = [index for index, request in requests.items() if request.block_repeats == block_repeats]
            distinct_inputs = dict.fromkeys(item for index in indices for item in inputs[index])
            outputs = self._generator.translate(
                [text for text, _ in distinct_inputs],
                self._direction,
                replace(self._options, block_repeats=block_repeats),
                [context for _, context in distinct_inputs],
            )
            output_by_input = dict(zip(distinct_inputs, outputs, strict=True))
            responses |= {index: [output_by_input[item] for item in inputs[index]] for index in indices}
        return {index: responses[index] for index in requests}
