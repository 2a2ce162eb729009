"""Loading a sentence encoder for the commands that otherwise run without PyTorch."""

from pathlib import Path

from thyda.devices import MachineConfig
from thyda.errors import ThydaError
from thyda.text.similarity import Embedder


def load_embedder(model: Path | str, machine: MachineConfig) -> Embedder:
    try:
        from thyda.training.sentence_encoder import SentenceEncoder
    except ModuleNotFoundError as error:
        raise ThydaError(
            f'a sentence encoder needs {error.name}; in Thyda\'s directory, run: pip install ".[train]"'
        ) from None
    return SentenceEncoder(model, machine).embed_sentences
