"""Sockeye's own training and translation commands, with a timer around each update."""

import sys
from pathlib import Path

import sockeye.train
import sockeye.translate
import torch
from sockeye import constants
from sockeye.training import EarlyStoppingTrainer
from train import peer_configs

from workers.peer_settings import DECODING_BATCH_SIZE, build_settings
from workers.runtime import MetricsRecorder, disable_cudnn_attention, report_results, suspend_self

TRACED_SENTENCES = 8


def main(
    directory: Path,
    device: str,
    corpus: str,
    shape: dict,
    batch_tokens: int,
    updates: int,
    scored: bool,
    compiled: bool,
) -> None:
    disable_cudnn_attention()
    if not compiled:
        _disable_jit_optimizer()
    trace = torch.jit.trace
    # Sockeye traces a full batch, three times over. The graph is the same for a few sentences, whose
    # activations fit beside the other workers' start-up.
    torch.jit.trace = lambda model, inputs, **options: trace(
        model, tuple(tensor[:TRACED_SENTENCES] for tensor in inputs), check_trace=False, **options
    )
    _time_updates(directory, device)
    flags = peer_configs.configure_sockeye(
        Path(corpus),
        directory,
        build_settings("sockeye", shape, batch_tokens, updates),
        # Tensor cores need aligned matrix dimensions.
        vocabulary_multiple=64,
        batch_sentences_multiple_of=8,
        # Narrow buckets pad least, but Sockeye fills a bucket's last batch with copies, which teach nothing.
        bucket_width=4 if scored else 2,
    )
    sys.argv = ["sockeye-train", *flags, "--amp" if device == "cuda" else "--use-cpu"]
    sockeye.train.main()
    torch.jit.trace = trace
    if scored:
        hypotheses = directory / "dev.en"
        flags = peer_configs.configure_sockeye_decoding(
            Path(corpus), directory / "model", 1, hypotheses, DECODING_BATCH_SIZE
        )
        sys.argv = ["sockeye-translate", *flags]
        sockeye.translate.main()
        report_results(directory, chrf=peer_configs.score_pieces(Path(corpus), hypotheses))


def _disable_jit_optimizer() -> None:
    """Run the traced graph as it is. The optimiser would profile and recompile it as shapes change."""
    torch._C._jit_set_profiling_mode(False)
    torch._C._set_graph_executor_optimize(False)
    torch._C._jit_set_texpr_fuser_enabled(False)
    # The trace already holds autocast's conversions.
    torch._C._jit_set_autocast_mode(False)


def _time_updates(directory: Path, device: str) -> None:
    step, recorder = EarlyStoppingTrainer._step, None

    def run_timed_step(trainer, batch):
        nonlocal recorder
        if not recorder:
            suspend_self()
            recorder = MetricsRecorder(directory, device)
        is_update = step(trainer, batch)
        recorder.count_update(int(batch.labels[constants.TARGET_LABEL_NAME].count_nonzero()))
        return is_update

    EarlyStoppingTrainer._step = run_timed_step
