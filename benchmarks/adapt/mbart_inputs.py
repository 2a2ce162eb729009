"""Fine-tuning inputs: real sentence pairs, and a randomly initialised checkpoint of mBART-25."""

import gzip
import random
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

TRAIN_PAIR_COUNT = 20_000
DEV_PAIR_COUNT = 4
MIN_WORDS, MAX_WORDS = 8, 50
VOCABULARY_SIZE = 250_027
SUBWORDS_FILE = "sentencepiece.bpe.model"


def write_pairs(
    data_directory: Path, output_directory: Path, predicate: Callable[[list[str]], bool] = bool
) -> list[list[str]]:
    """Write {train,dev}.tsv from the pairs that satisfy `predicate`, and return the training pairs."""
    pairs = []
    for path in sorted((data_directory / "parallel").glob("*.tsv.gz")):
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            rows = ([" ".join(side.split()) for side in line.split("\t")] for line in lines)
            pairs += [row for row in rows if all(MIN_WORDS <= len(side.split()) <= MAX_WORDS for side in row)]
    pairs = random.Random(1).sample(list(filter(predicate, pairs)), TRAIN_PAIR_COUNT + DEV_PAIR_COUNT)
    for name, split in {"train.tsv": pairs[DEV_PAIR_COUNT:], "dev.tsv": pairs[:DEV_PAIR_COUNT]}.items():
        text = "".join("\t".join(pair) + "\n" for pair in split)
        (output_directory / name).write_text(text, encoding="utf-8")
    return pairs[DEV_PAIR_COUNT:]


def download_subwords() -> Path:
    """Download XLM-R's SentencePiece model, which is also mBART-25's."""
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download("FacebookAI/xlm-roberta-base", SUBWORDS_FILE))


def build_checkpoint(
    output_directory: Path, subwords_path: Path, device: str = "cpu", **config_overrides: int
) -> None:
    """Save a random mBART. On a GPU the weights are saved as bfloat16, which halves the I/O."""
    import torch
    import transformers

    config = transformers.MBartConfig(vocab_size=VOCABULARY_SIZE, scale_embedding=True, **config_overrides)
    with torch.device(device):
        model = transformers.MBartForConditionalGeneration(config)
    model.to(torch.float32 if device == "cpu" else torch.bfloat16).save_pretrained(output_directory)
    shutil.copyfile(subwords_path, output_directory / SUBWORDS_FILE)


if __name__ == "__main__":
    build_checkpoint(Path(sys.argv[1]), download_subwords())
