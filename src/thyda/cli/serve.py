"""`thyda serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from thyda.errors import ThydaError


def command(
    model: Annotated[list[str] | None, Option(help="A model's directory or name; may be repeated.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 5000,
    host: Annotated[str, Option(help="0.0.0.0 accepts connections from other machines.")] = "127.0.0.1",
    api_keys: Annotated[
        list[Path] | None,
        Option(help="A file with a key on each line. [default: $THYDA_API_KEYS, or no keys]"),
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A web site whose pages may call the server.")
    ] = None,
    glossary: Annotated[
        Path | None, Option(help="Terminology: a table of terms and their translations.")
    ] = None,
    beam: Annotated[int | None, Option(help="The beam size. [default: the model's, or 4]")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Serve a translation page and the LibreTranslate API."""
    from thyda.model.registry import STARTER_DIRECTORY, STARTER_NOTICE
    from thyda.progress import log_info
    from thyda.serve.cancellation import CancellableTranslator
    from thyda.serve.server import run_server

    keys = [key for path in api_keys for key in _read_key_file(path)] if api_keys else _read_key_variable()
    translator = CancellableTranslator(model, glossary=glossary, beam=beam, device=device)
    translator.load()
    if not model and STARTER_DIRECTORY in translator.loaded_directories:
        log_info(STARTER_NOTICE)
    run_server(translator, host, port, keys, allow_origin or [])
    # A normal exit joins the worker threads, and one that is parsing a document cannot be interrupted.
    os._exit(0)


def _read_key_file(path: Path) -> list[str]:
    from thyda.text.lines import read_lines

    keys = [key for key in map(str.strip, read_lines(path)) if key and not key.startswith("#")]
    if not keys:
        raise ThydaError(f"{path} contains no API keys; a line that starts with # is a comment")
    return keys


def _read_key_variable() -> list[str]:
    """No keys only if the variable is unset: an empty value is usually a secret that failed to load."""
    value = os.environ.get("THYDA_API_KEYS")
    if value is None:
        return []
    keys = [key for key in map(str.strip, value.split(",")) if key]
    if not keys:
        raise ThydaError("THYDA_API_KEYS is set but contains no API keys; unset it to serve without keys")
    if not all(key.isprintable() for key in keys):
        raise ThydaError("THYDA_API_KEYS contains a non-printable character; separate the keys with commas")
    return keys
