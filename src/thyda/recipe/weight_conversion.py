"""Applying `export.weights` to a model directory that has been exported."""

from pathlib import Path

from thyda.files import write_atomically
from thyda.model.compaction import compact_directory
from thyda.model.integrity import verify_engine_files, verify_trainable_weights, write_model_checksums
from thyda.model.manifest import TRAINABLE_WEIGHTS_FILE


def convert_weights(directory: Path, precision: str) -> None:
    """Convert the trainable weights from float32 to `precision`, in place, and update the checksums."""
    verify_engine_files(directory)
    verify_trainable_weights(directory)
    if precision == "int8":
        compact_directory(directory)
    elif precision == "float16":
        from safetensors.numpy import load, save

        path = directory / TRAINABLE_WEIGHTS_FILE
        tensors = {name: tensor.astype("float16") for name, tensor in load(path.read_bytes()).items()}
        with write_atomically(path) as temporary:
            temporary.write_bytes(save(dict(sorted(tensors.items())), metadata={"format": "pt"}))
    write_model_checksums(directory)
