"""Constructing a CTranslate2 translator from weights that may be stored in parts."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ctranslate2

from thyda.model.integrity import verify_engine_files
from thyda.model.weights_file import WEIGHTS_FILE, concatenate_parts, find_parts


def load_translator(engine_directory: Path, device: str, **options: Any) -> Any:
    parts = find_parts(engine_directory)
    verify_engine_files(engine_directory.parent)
    if parts[0].name == WEIGHTS_FILE:
        return ctranslate2.Translator(str(engine_directory), device, **options)
    other_files = [path for path in engine_directory.iterdir() if path.is_file() and path not in parts]
    # A temporary file is preferred to `files=`, which is slower and keeps a second copy of the weights in
    # memory for the translator's lifetime.
    try:
        with TemporaryDirectory(prefix="thyda-") as temporary:
            for path in other_files:
                shutil.copyfile(path, Path(temporary, path.name))
            with Path(temporary, WEIGHTS_FILE).open("wb") as weights:
                concatenate_parts(parts, weights)
            return ctranslate2.Translator(temporary, device, **options)
    except OSError:
        # The temporary directory is read-only or full.
        files = {path.name: path.read_bytes() for path in other_files}
        files[WEIGHTS_FILE] = b"".join(path.read_bytes() for path in parts)
        return ctranslate2.Translator(str(engine_directory), device, files=files, **options)
