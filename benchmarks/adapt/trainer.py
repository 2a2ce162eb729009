"""The baseline: Seq2SeqTrainer on mBART. Prints non-padding target tokens per second and per sentence."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import transformers


def load_task(checkpoint: Path, pairs_file: Path, vocabulary_multiple: int | None = None) -> tuple:
    """Return the model, with a language tag added for Icelandic, its collator and the encoded examples."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.add_tokens(["is_IS"], special_tokens=True)
    tokenizer.src_lang, tokenizer.tgt_lang = "is_IS", "en_XX"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, dtype=torch.float32)
    model.resize_token_embeddings(len(tokenizer), vocabulary_multiple, mean_resizing=False)
    pairs = [line.split("\t") for line in pairs_file.read_text(encoding="utf-8").splitlines()]
    examples = [dict(tokenizer(icelandic, text_target=english)) for english, icelandic in pairs]
    return model, transformers.DataCollatorForSeq2Seq(tokenizer, model=model), examples


def run_trainer(
    task: tuple, output_directory: Path, options: dict[str, Any], on_update: Callable[[Any], None]
) -> None:
    """Call `on_update` with each update's non-padding target token count, a tensor to avoid a host sync."""
    model, collator, examples = task
    token_counts = []

    class CountingTrainer(transformers.Seq2SeqTrainer):
        def training_step(self, model, inputs, *args):
            token_counts.append((inputs["labels"] != -100).sum())
            return super().training_step(model, inputs, *args)

    class UpdateCallback(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            on_update(token_counts.pop())

    arguments = transformers.Seq2SeqTrainingArguments(
        str(output_directory), save_strategy="no", report_to="none", disable_tqdm=True, **options
    )
    CountingTrainer(model, arguments, collator, examples, callbacks=[UpdateCallback()]).train()


def main() -> None:
    checkpoint, pairs_file, output_directory = map(Path, sys.argv[1:4])
    model, collator, examples = load_task(checkpoint, pairs_file)
    end_times = []
    token_counts = []

    def record_update(token_count: torch.Tensor) -> None:
        end_times.append(time.perf_counter())
        token_counts.append(int(token_count))

    options = {"use_cpu": True, **json.loads(sys.argv[4])}
    run_trainer((model, collator, examples), output_directory, options, record_update)
    # The first update allocates the optimiser state, so it is excluded.
    tokens_per_second = sum(token_counts[1:]) / (end_times[-1] - end_times[0])
    print(tokens_per_second, fmean(len(example["labels"]) for example in examples))


if __name__ == "__main__":
    main()
