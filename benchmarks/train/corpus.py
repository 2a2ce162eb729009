"""The Icelandic-to-English corpus that every toolkit in the training benchmark trains on."""

import gzip
import hashlib
from pathlib import Path

import sentencepiece

WORD_LIST_PREFIXES = ("dict-", "cldr", "iso-codes")
MIN_WORDS, MAX_WORDS = 3, 40
DEV_PAIR_COUNT = 1_000
PIECES = 8_000

Pair = tuple[str, str]


def prepare(data_directory: Path, output_directory: Path) -> None:
    """Write {train,dev}.tsv (English TAB Icelandic), and for eole and Sockeye spm.model and the pieces."""
    output_directory.mkdir(parents=True, exist_ok=True)
    train, dev = _split_pairs(_read_pairs(data_directory))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(side for pair in train for side in pair),
        model_prefix=str(output_directory / "spm"),
        model_type="bpe",
        vocab_size=PIECES,
        character_coverage=1.0,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(output_directory / "spm.model"))
    for name, pairs in (("train", train), ("dev", dev)):
        for language, sides in zip(("en", "is"), zip(*pairs, strict=True), strict=True):
            encoded = tokenizer.encode(list(sides), out_type=str)
            _write_lines(output_directory / f"{name}.{language}", [" ".join(pieces) for pieces in encoded])
        _write_lines(output_directory / f"{name}.tsv", ["\t".join(pair) for pair in pairs])


def _read_pairs(data_directory: Path) -> list[Pair]:
    pairs = set()
    for path in (data_directory / "parallel").glob("*.tsv.gz"):
        if path.name.startswith(WORD_LIST_PREFIXES):
            continue
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            for line in lines:
                # Toolkits disagree on which characters end a line or a word, so normalise whitespace.
                sides = [side.split() for side in line.split("\t")]
                if len(sides) == 2 and all(MIN_WORDS <= len(words) <= MAX_WORDS for words in sides):
                    pairs.add((" ".join(sides[0]), " ".join(sides[1])))
    # Sorting by hash gives the same shuffle on every Python version.
    return sorted(pairs, key=lambda pair: hashlib.sha256("\t".join(pair).encode()).digest())


def _split_pairs(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Return the training and validation sets. A pair that shares a side with a held-out one is dropped."""
    train: list[Pair] = []
    dev: list[Pair] = []
    held_out: set[str] = set()
    for pair in pairs:
        sides = {side.casefold() for side in pair}
        if sides & held_out:
            continue
        if len(dev) < DEV_PAIR_COUNT:
            dev.append(pair)
            held_out |= sides
        else:
            train.append(pair)
    if not train:
        raise ValueError(f"Expected more than {DEV_PAIR_COUNT} usable pairs in --data, found {len(pairs)}")
    return train, dev


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
