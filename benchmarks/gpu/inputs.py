"""The peers' packages and the prepared corpora. Both are made only when missing, and can be copied."""

import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path

import sentencepiece
from adapt import mbart_inputs
from train import corpus
from train.peer_environments import VERSIONS, install_peer

TIMEOUT_SECONDS = 900
# By part and module. They go in without their dependencies, which would replace torch.
REQUIREMENTS = {
    "base": {
        "eole": f"eole=={VERSIONS['eole']}",
        "sockeye": f"sockeye=={VERSIONS['sockeye']}",
        "pyonmttok": "pyonmttok",
        "optimi": "torch-optimi",
    },
    "mbart": {"accelerate": "accelerate"},
}
# The newest that eole supports. Both it and Sockeye need torch.jit, which later releases lack.
MAX_PEER_TORCH = (2, 14)
# Seq2SeqTrainer's batch is a number of sentences, so the longest pairs would force a small one on it.
MAX_MBART_PIECES = 46


def install_peers(site: Path, parts: Sequence[str]) -> dict[str, Path]:
    """Return the interpreters of the peers that cannot share this one's torch."""
    interpreters = {}
    if "base" in parts and tuple(map(int, version("torch").split(".")[:2])) > MAX_PEER_TORCH:
        interpreters = {peer: install_peer(peer) for peer in VERSIONS}
        parts = [part for part in parts if part != "base"]
    missing = [
        requirement
        for part in parts
        for module, requirement in REQUIREMENTS.get(part, {}).items()
        if not PathFinder.find_spec(module, [str(site), *sys.path])
    ]
    if missing:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
        subprocess.run([*pip, *missing], check=True, timeout=TIMEOUT_SECONDS)
    return interpreters


def prepare_corpora(arguments: Namespace) -> None:
    needed = {"mbart" if part == "mbart" else "base" for part in arguments.only}
    for name, write_corpus in (("base", corpus.prepare), ("mbart", _write_mbart_corpus)):
        directory = arguments.inputs / name
        if name not in needed or directory.exists():
            continue
        if not arguments.data:
            sys.exit(f"{directory} does not exist, so --data is required")
        partial = directory.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write_corpus(arguments.data, partial)
        for split in ("train", "dev"):
            command = ["thyda", "prepare", partial / f"{split}.tsv", "-o", partial / f"{split}-shards"]
            subprocess.run([sys.executable, "-m", *command], check=True, timeout=TIMEOUT_SECONDS)
        partial.rename(directory)


def _write_mbart_corpus(data: Path, output: Path) -> None:
    subwords = shutil.copyfile(mbart_inputs.download_subwords(), output / mbart_inputs.SUBWORDS_FILE)
    encode = sentencepiece.SentencePieceProcessor(model_file=str(subwords)).encode
    mbart_inputs.write_pairs(
        data, output, lambda pair: all(len(encode(side)) <= MAX_MBART_PIECES for side in pair)
    )
