"""eole's training and translation, with a timer around each update.

eole's command line imports its server and converters, so this calls the functions behind the commands.
"""

from pathlib import Path

from eole import train_single
from eole.config.run import PredictConfig, TrainConfig
from eole.inference_engine import InferenceEnginePY
from eole.trainer import Trainer
from train import peer_configs

from workers.peer_settings import DECODING_BATCH_SIZE, build_settings
from workers.runtime import MetricsRecorder, report_results, suspend_self

# eole's batch size counts padding, of which it has much. This brings its real tokens near the others'.
PADDING_ALLOWANCE = 1.5


def main(
    directory: Path,
    device: str,
    corpus: str,
    shape: dict,
    batch_tokens: int,
    updates: int,
    scored: bool,
    compiled: bool,
    precision: str,
    loader_workers: int,
) -> None:
    is_gpu = device == "cuda"
    placement = {"world_size": 1, "gpu_ranks": [0] if is_gpu else []}
    pair_count = len(peer_configs.read_lines(Path(corpus, "train.en")))
    options = peer_configs.configure_eole(
        Path(corpus),
        directory,
        build_settings("eole", shape, int(batch_tokens * PADDING_ALLOWANCE), updates),
        compute_dtype=precision if is_gpu else "fp32",
        # eole autocasts only to float16. Its bfloat16 mode keeps bfloat16 weights, with optimi's Adam.
        use_amp=precision == "fp16",
        torch_compile=compiled,
        batch_size_multiple=8,
        num_workers=loader_workers,
        # A worker's whole share of the corpus pads least. More would hold duplicates, which eole drops.
        bucket_size=pair_count // loader_workers,
        # More than a bucket's batches, so that training goes on while a worker reads its next bucket.
        prefetch_factor=64,
        **placement,
    )
    _time_updates(directory, device)
    config = TrainConfig(**options)
    config._validate_vocab_config()
    train_single.main(config, device_id=0 if is_gpu else -1)
    if scored:
        checkpoint, hypotheses = directory / "model" / f"step_{updates}", directory / "dev.en"
        options = peer_configs.configure_eole_decoding(
            Path(corpus), checkpoint, hypotheses, DECODING_BATCH_SIZE
        )
        engine = InferenceEnginePY(PredictConfig(**options, **placement))
        engine.infer_file()
        engine.terminate()
        report_results(directory, chrf=peer_configs.score_pieces(Path(corpus), hypotheses))


def _time_updates(directory: Path, device: str) -> None:
    step, recorder = Trainer._train_step, None

    def run_timed_step(trainer, batches, normalization, total_stats, *arguments, **options):
        nonlocal recorder
        if not recorder:
            suspend_self()
            recorder = MetricsRecorder(directory, device)
        tokens_before = total_stats.n_tokens
        step(trainer, batches, normalization, total_stats, *arguments, **options)
        # eole skips a batch that runs out of memory, and would go on skipping.
        if total_stats.n_tokens == tokens_before:
            raise RuntimeError("eole skipped a batch: out of memory")
        recorder.count_update(total_stats.n_tokens - tokens_before)

    Trainer._train_step = run_timed_step
