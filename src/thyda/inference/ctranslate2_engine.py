"""The CTranslate2 backend."""

from functools import cache
from pathlib import Path

import ctranslate2

from thyda.errors import ThydaError
from thyda.inference.cuda import GPU_REQUIREMENTS, UnusableGpuError, choose_compute_type, preload_cublas
from thyda.inference.engine import NO_REPEAT_NGRAM_SIZE, DecodingOptions, Tokens
from thyda.inference.loading import load_translator
from thyda.model.manifest import ENGINE_DIRECTORY, SHORTLIST_FILE, Manifest
from thyda.partitions import count_available_cores
from thyda.progress import log_info
from thyda.text.special_tokens import BACKTRANSLATED, END, MASK

BATCH_TOKENS = {"cpu": 1000, "cuda": 8000}


@cache
def report_cpu_fallback(reason: str) -> None:
    """Cached, so that a process that loads several models reports it once."""
    log_info(f"Translating on the CPU. {reason}")


class CTranslate2Engine:
    def __init__(self, model: Path, device: str = "auto", threads: int = 0, seed: int | None = None) -> None:
        """With a `seed`, there is one worker, so that sampling is reproducible: each has its own RNG."""
        if not (model / ENGINE_DIRECTORY).is_dir():
            raise ThydaError(f"{model} has no CTranslate2 weights; create them with: thyda export {model}")
        if device not in ("auto", *BATCH_TOKENS):
            raise ThydaError(f"unknown device '{device}'; choose from auto, cpu, cuda")
        if seed is not None:
            ctranslate2.set_random_seed(seed)
        threads = threads or count_available_cores()
        if device == "cuda" or (device == "auto" and ctranslate2.get_cuda_device_count()):
            try:
                self._load_on_gpu(model, threads)
                return
            except UnusableGpuError as error:
                if device == "cuda":
                    raise
                report_cpu_fallback(str(error))
        try:
            self._load_model(model, "cpu", threads, threads if seed is None else 1, "default")
        except (RuntimeError, ValueError) as error:
            raise ThydaError(f"cannot load {model} on cpu: {error}") from None

    def _load_on_gpu(self, model: Path, threads: int) -> None:
        if not ctranslate2.get_cuda_device_count():
            raise UnusableGpuError(f"CTranslate2 finds no GPU. {GPU_REQUIREMENTS}")
        preload_cublas()
        try:
            self._load_model(model, "cuda", threads, 1, choose_compute_type(Manifest.load(model)))
            # CTranslate2 opens cuBLAS at the first matrix product, so test with a short translation.
            self.generate([[END]], [END], DecodingOptions(), max_length=2)
        except (RuntimeError, ValueError) as error:
            raise UnusableGpuError(f"CTranslate2 failed on the GPU: {error}. {GPU_REQUIREMENTS}") from None

    def _load_model(
        self, model: Path, device: str, threads: int, worker_count: int, compute_type: str
    ) -> None:
        self.worker_count = worker_count
        self.batch_tokens = BATCH_TOKENS[device]
        self.prefers_even_batches = device == "cpu"
        # On a GPU the output layer takes little time, so the shortlist is not used.
        self._has_shortlist = device == "cpu" and (model / ENGINE_DIRECTORY / SHORTLIST_FILE).is_file()
        self._translator = load_translator(
            model / ENGINE_DIRECTORY,
            device,
            compute_type=compute_type,
            inter_threads=worker_count,
            intra_threads=threads // worker_count,
        )

    def generate(
        self, sources: list[Tokens], decoder_prefix: Tokens, search: DecodingOptions, max_length: int
    ) -> list[Tokens]:
        # Exports have no start token. The prefix's first token replaces it, and is not in the output.
        forced_count = len(decoder_prefix) - 1
        results = self._translator.translate_batch(
            sources,
            [decoder_prefix] * len(sources),
            beam_size=1 if search.sample else search.beam_size,
            sampling_topk=0 if search.sample else 1,
            max_input_length=0,
            max_decoding_length=max_length + forced_count,
            min_decoding_length=1 + forced_count,
            no_repeat_ngram_size=NO_REPEAT_NGRAM_SIZE * search.block_repeats,
            disable_unk=True,
            suppress_sequences=[[MASK], [BACKTRANSLATED]],
            # Sampling is from the full distribution.
            use_vmap=self._has_shortlist and not search.sample,
        )
        return [result.hypotheses[0][forced_count:] for result in results]

    def score(
        self, sources: list[Tokens], decoder_prefix: Tokens, targets: list[Tokens]
    ) -> list[list[float]]:
        results = self._translator.score_batch(
            sources, [decoder_prefix + target for target in targets], max_input_length=0
        )
        return [result.log_probs[len(decoder_prefix) - 1 :] for result in results]
