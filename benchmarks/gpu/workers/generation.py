"""Times one engine from sentences to sentences: transformers' if `peer_batch_tokens` is given, or Thyda's."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
import transformers.models.mbart.modeling_mbart  # noqa: F401  A slow lazy import, moved into start-up.
from train.peer_configs import read_lines

from thyda.inference.engine import DecodingOptions
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.torch_engine import create_generator
from thyda.text.codec import Direction
from workers.runtime import disable_cudnn_attention, get_peak_memory_gb, report_results, suspend_self
from workers.transformers_decoder import TransformersDecoder

DIRECTION = Direction("is", "en")


def main(
    directory: Path,
    device: str,
    model: str,
    corpus: str,
    sentence_count: int,
    warmup_count: int,
    peer_batch_tokens: Sequence[int] = (),
) -> None:
    lines = [*read_lines(Path(corpus, "dev.tsv")), *read_lines(Path(corpus, "train.tsv"))]
    sources = [line.split("\t")[1] for line in lines[: sentence_count + warmup_count]]
    # Other sentences warm up, so that nothing cached for one input counts as speed.
    sentences, warmup_sentences = sources[:sentence_count], sources[sentence_count:]
    suspend_self()

    seq2seq = Seq2SeqModel.load(Path(model))
    if peer_batch_tokens:
        disable_cudnn_attention()
        translate = TransformersDecoder(seq2seq, DIRECTION, device).translate
        methods = {f"beam 4, {n}": partial(translate, beam=4, batch_tokens=n) for n in peer_batch_tokens}
    else:
        seq2seq.module.to(device)
        translate = partial(create_generator(seq2seq).translate, direction=DIRECTION)
        methods = {
            "beam 4": partial(translate, search=DecodingOptions(beam_size=4)),
            "greedy": partial(translate, search=DecodingOptions(beam_size=1)),
        }

    timings = {}
    for label, method in methods.items():
        if device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        warmup_start = time.perf_counter()
        # The peer's second batch size runs the same code, which is warm already.
        if not (peer_batch_tokens and timings):
            method(warmup_sentences)
        start = time.perf_counter()
        translations = method(sentences)
        timings[label] = {
            "sentences_per_second": len(sentences) / (time.perf_counter() - start),
            "warmup_seconds": start - warmup_start,
            "memory_gb": get_peak_memory_gb(device),
            "translations": translations,
        }
        report_results(directory, timings=timings)
