"""The peer in generation: transformers' `generate`, with Thyda's tokenisation and length limits."""

from collections.abc import Sequence
from itertools import takewhile

import torch

from thyda.inference.generator import EXTRA_TOKENS, MAX_LENGTH_FACTOR
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.text.codec import SPECIAL_TOKEN_COUNT, Direction
from thyda.text.special_tokens import BACKTRANSLATED, END, MASK, PAD, UNKNOWN


class TransformersDecoder:
    def __init__(self, model: Seq2SeqModel, direction: Direction, device: str) -> None:
        self._model, self._direction, self._device = model, direction, device
        self._encode = create_generator(model).encode_sources
        model.module.to(device, torch.bfloat16 if device == "cuda" else torch.float32).eval()

    def translate(self, sentences: Sequence[str], beam: int, batch_tokens: int) -> list[str]:
        encoder, sources = self._model.sequence_encoder, self._encode(sentences, self._direction)
        order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        translations = [""] * len(sources)
        while order:
            size = max(1, batch_tokens // len(sources[order[0]]))
            batch, order = order[:size], order[size:]
            outputs = self._generate_batch([sources[index] for index in batch], beam)
            for index, tokens in zip(batch, outputs, strict=True):
                translations[index] = encoder.decode(tokens).strip()
        return translations

    def _compute_limit(self, source: list[str]) -> int:
        manifest = self._model.manifest
        allowance = MAX_LENGTH_FACTOR * manifest.length_ratios.get(str(self._direction), 1.5)
        return min(
            manifest.positions - SPECIAL_TOKEN_COUNT, int(allowance * (source.index(END) + 1)) + EXTRA_TOKENS
        )

    @torch.inference_mode()
    def _generate_batch(self, sources: list[list[str]], beam: int) -> list[list[str]]:
        vocabulary = self._model.vocabulary
        start = vocabulary.to_ids(self._model.sequence_encoder.build_decoder_prefix(self._direction))
        (pad,) = vocabulary.to_ids([PAD])
        rows = [vocabulary.to_ids(source) + [pad] * (len(sources[0]) - len(source)) for source in sources]
        input_ids = torch.tensor(rows, device=self._device)
        limits = [self._compute_limit(source) for source in sources]
        output = self._model.module.generate(
            input_ids=input_ids,
            attention_mask=input_ids != pad,
            decoder_input_ids=torch.tensor([start] * len(sources), device=self._device),
            decoder_start_token_id=start[0],
            forced_bos_token_id=None,
            min_new_tokens=1,
            max_new_tokens=max(limits),
            suppress_tokens=vocabulary.to_ids([UNKNOWN, PAD, MASK, BACKTRANSLATED]),
            num_beams=beam,
        )
        return [
            list(
                takewhile(lambda token: token not in (END, PAD), (vocabulary.tokens[i] for i in ids[:limit]))
            )
            for ids, limit in zip(output[:, len(start) :].tolist(), limits, strict=True)
        ]
