"""The PyTorch backend, for validation, export checks, and all generation on a GPU."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from thyda.datasets.batching import collate_examples, pad_rows
from thyda.datasets.streams import Example
from thyda.inference.engine import DecodingOptions, Tokens
from thyda.inference.generator import SequenceGenerator
from thyda.modeling.forward import ForwardPass, select_kernels
from thyda.modeling.output_layer import align_output_layer, compute_log_probabilities
from thyda.modeling.search import IncrementalDecoder, OutputLayer, run_search
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.text.special_tokens import BACKTRANSLATED, END, MASK, PAD, UNKNOWN

CPU_BATCH_TOKENS = 2000
GPU_BYTES_PER_BATCH_TOKEN = 400_000
# The fraction of GPU memory that one search may use, leaving room for a model in training.
SEARCH_MEMORY_FRACTION = 0.35
# CUDA's maximum grid dimension. Fused attention uses one dimension for the rows.
MAX_SEARCH_ROWS = 65_535


class TorchEngine:
    worker_count = 1
    prefers_even_batches = False

    def __init__(self, model: Seq2SeqModel, dtype: torch.dtype = torch.float32) -> None:
        if dtype != torch.float32:
            # Casting once is faster than autocast, which would cast each weight at every step.
            model = replace(model, module=deepcopy(model.module).to(dtype))
        self._model = model
        self._forward_pass = ForwardPass(model.module, dtype)
        vocabulary = model.vocabulary
        device = model.device
        self._tokens = np.array(vocabulary.tokens, dtype=object)
        self._output = OutputLayer(
            *align_output_layer(model.output_weight.detach(), model.output_bias),
            vocabulary.token_to_id[END],
            torch.tensor(vocabulary.to_ids([UNKNOWN, PAD, MASK, BACKTRANSLATED]), device=device),
        )
        self._gpu_memory_bytes = (
            torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
        )
        self.batch_tokens = self._gpu_memory_bytes // GPU_BYTES_PER_BATCH_TOKEN or CPU_BATCH_TOKENS

    def generate(
        self, sources: list[Tokens], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> list[Tokens]:
        vocabulary = self._model.vocabulary
        source = pad_rows([vocabulary.to_ids(tokens) for tokens in sources], vocabulary.token_to_id[PAD])
        search = replace(search, beam_size=1) if search.sample else search
        sub_batches = np.array_split(source, self._count_sub_batches(source, search.beam_size, max_length))
        token_ids = np.concatenate(
            [self._search(sub_batch, decoder_prefix, search, max_length) for sub_batch in sub_batches]
        )
        has_ended = np.cumsum(token_ids == self._output.end_id, 1) > 0
        tokens = self._tokens[token_ids[~has_ended]].tolist()
        ends = np.cumsum((~has_ended).sum(1)).tolist()
        return [tokens[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def score(
        self, sources: list[Tokens], decoder_prefix: Tokens, targets: list[Tokens]
    ) -> list[list[float]]:
        to_ids = self._model.vocabulary.to_ids
        examples = [
            Example(to_ids(source), to_ids([*decoder_prefix, *target, END]))
            for source, target in zip(sources, targets, strict=True)
        ]
        scores = compute_log_probabilities(
            self._model, collate_examples(examples, self._model.sequence_encoder)
        ).cpu()
        return [row.tolist() for row in scores.split([len(target) + 1 for target in targets])]

    def _count_sub_batches(self, source: NDArray[np.int32], beam_size: int, max_length: int) -> int:
        """The number of sub-batches needed for each one's caches and logits to fit in GPU memory."""
        if not self._gpu_memory_bytes:
            return 1
        row_count, length = source.shape
        vocabulary_size, width = self._output.weight.shape
        # Most sentences finish within half of `max_length`.
        cache_size = (
            2 * width * len(self._forward_pass.decoder.layers) * (length + beam_size * max_length // 2)
        )
        row_bytes = self._output.weight.itemsize * (
            cache_size + 12 * width * length + 4 * beam_size * vocabulary_size
        )
        max_rows = min(
            MAX_SEARCH_ROWS, max(1, int(SEARCH_MEMORY_FRACTION * self._gpu_memory_bytes / row_bytes))
        )
        return -(-int(row_count) // max_rows)

    @torch.inference_mode()
    def _search(
        self, rows: NDArray[np.int32], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> NDArray[np.int64]:
        vocabulary = self._model.vocabulary
        device = self._model.device
        source = torch.from_numpy(rows).to(device).long()
        is_real = source != vocabulary.token_to_id[PAD]
        prefix = torch.tensor(vocabulary.to_ids(decoder_prefix), device=device).expand(
            len(rows), search.beam_size, -1
        )
        with select_kernels(device, torch.float32):
            memory = self._forward_pass.encode(source, is_real.long())
            stack = self._forward_pass.decoder
            max_steps = len(decoder_prefix) + max_length
            decoder = IncrementalDecoder(stack, memory, is_real, search.beam_size, max_steps)
            return run_search(decoder, self._output, prefix, search, max_length).cpu().numpy()


def create_generator(
    model: Seq2SeqModel, seed: int | None = None, mixed_precision: bool = True
) -> SequenceGenerator:
    """Uses bfloat16 on a GPU that supports it, and otherwise float32, because T5 overflows in float16."""
    if seed is not None:
        torch.manual_seed(seed)
    use_bfloat16 = mixed_precision and model.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    engine = TorchEngine(model, torch.bfloat16 if use_bfloat16 else torch.float32)
    return SequenceGenerator(model.manifest, model.sequence_encoder, engine)
