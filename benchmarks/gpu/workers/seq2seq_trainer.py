"""transformers' Seq2SeqTrainer, tuned for a GPU, at the largest batch size that fits."""

import gc
from pathlib import Path

import torch
from adapt.trainer import load_task, run_trainer
from transformers import MBartForConditionalGeneration, Seq2SeqTrainer  # noqa: F401  Slow lazy imports.

from workers.runtime import MetricsRecorder, disable_cudnn_attention, report_results, suspend_self


def main(
    directory: Path,
    device: str,
    checkpoint: str,
    pairs: str,
    batch_sizes: list[int],
    updates: int,
    loader_workers: int,
    compiled: bool,
) -> None:
    is_gpu = device == "cuda"
    disable_cudnn_attention()
    suspend_self()  # until the checkpoint is written
    # Tensor cores need aligned matrix dimensions, and 250,028 rows are not.
    task = model, collator, _ = load_task(Path(checkpoint), Path(pairs), vocabulary_multiple=64)
    # The model shifts its labels itself, and the loader workers then need no copy of it.
    collator.model = None
    # Training never reads the key-value cache.
    model.config.use_cache = False
    report_results(directory, loaded=True)
    suspend_self()
    options = {
        "max_steps": updates,
        "use_cpu": not is_gpu,
        "bf16": is_gpu,
        "optim": "adamw_torch_fused",
        "train_sampling_strategy": "group_by_length",
        "dataloader_num_workers": loader_workers,
        # The filter reads the loss on the host after every step.
        "logging_nan_inf_filter": False,
        "torch_compile": compiled,
    }
    for batch_size in batch_sizes:
        report_results(directory, batch_size=batch_size)
        options["per_device_train_batch_size"] = batch_size
        try:
            run_trainer(task, directory / "model", options, MetricsRecorder(directory, device).count_update)
            return
        except torch.OutOfMemoryError:
            print(f"batch_size={batch_size} does not fit in memory")
        model.zero_grad()
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    raise RuntimeError(f"None of batch_sizes={batch_sizes} fits in memory")
