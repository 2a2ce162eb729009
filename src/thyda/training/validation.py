"""Loss and chrF on the validation set."""

from collections.abc import Sequence
from random import Random
from statistics import fmean

import torch
from sacrebleu.metrics.chrf import CHRF

from thyda.config.training import TrainSettings
from thyda.datasets.batching import bucket_by_length, filter_by_length
from thyda.datasets.streams import Stream, TranslationStream
from thyda.errors import ThydaError
from thyda.inference.engine import DecodingOptions
from thyda.modeling.output_layer import compute_log_probabilities
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.text.augment import Augmentation
from thyda.training.distributed import DistributedContext
from thyda.training.kernels import select_dtype

MAX_SENTENCES = 5000


class Validator:
    def __init__(
        self,
        model: Seq2SeqModel,
        streams: Sequence[Stream],
        settings: TrainSettings,
        distributed: DistributedContext,
    ) -> None:
        self._model = model
        self._distributed = distributed
        unaugmented = settings.model_copy(update={"augment": Augmentation.parse(False), "subword_dropout": 0})
        sequence_encoder = model.sequence_encoder
        examples = []
        for stream in streams:
            rows = stream.read(range(min(len(stream.shards), MAX_SENTENCES)))
            examples += [
                stream.encode(row, sequence_encoder, unaugmented, Random(index))
                for index, row in enumerate(rows)
            ]
        self._batches = bucket_by_length(
            filter_by_length(examples, settings.max_tokens), sequence_encoder, settings.batch_tokens
        )
        if not self._batches:
            raise ThydaError(f"the validation set has no example within max_tokens = {settings.max_tokens}")
        self._chrf_samples = {
            stream.direction: list(
                stream.shards.sample_evenly(settings.validate_sentences, *stream.direction)
            )
            for stream in streams
            if isinstance(stream, TranslationStream) and settings.validate_sentences
        }

    def compute_loss(self) -> float:
        """The negative log-likelihood per token. Every rank must call it."""
        distributed = self._distributed
        dtype = select_dtype(self._model, distributed) if distributed.device.type == "cuda" else torch.float32
        total = torch.zeros((), device=distributed.device)
        for batch in self._batches[distributed.rank :: distributed.world_size]:
            total -= compute_log_probabilities(self._model, batch, dtype).sum()
        distributed.all_reduce_sum(total)
        return total.item() / sum(batch.target_tokens for batch in self._batches)

    def compute_chrf(self) -> float | None:
        """The chrF of greedy translations, averaged over the directions."""
        generator = create_generator(self._model, mixed_precision=self._distributed.machine.mixed_precision)
        scores = []
        for direction, pairs in self._chrf_samples.items():
            sources, references = zip(*pairs, strict=True)
            translations = generator.translate(sources, direction, DecodingOptions(beam_size=1))
            scores.append(CHRF().corpus_score(translations, [references]).score)
        return fmean(scores) if scores else None
