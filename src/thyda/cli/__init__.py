"""The `thyda` command. Each subcommand is a module with a function `command`, or a group `commands`."""

import os
import sys

from thyda.errors import ThydaError
from thyda.staging import report_write_errors

# Each command, and the extra that installs what it needs.
COMMANDS = {
    "run": "train",
    "status": None,
    "cancel": "cluster",
    "free": "train",
    "clean": "corpus",
    "align": "corpus",
    "prepare": "train",
    "train": "train",
    "backtranslate": "train",
    "adapt": "train",
    "export": "convert",
    "evaluate": None,
    "translate": None,
    "serve": "serve",
    "models": "convert",
}


def _defer_unused_imports() -> None:
    """CTranslate2 imports NumPy and asyncio, which translating does not use and would slow a cold start."""
    if hasattr(sys, "set_lazy_imports"):
        sys.set_lazy_imports_filter(
            lambda importer, imported, _: (
                imported in ("numpy", "asyncio") and str(importer).startswith("ctranslate2.")
            )
        )
        sys.set_lazy_imports("all")


def _run_command(name: str, arguments: list[str]) -> None:
    if name == "translate":
        _defer_unused_imports()
        from thyda.cli.translate import command

        command(arguments[1:])
    else:
        from thyda.cli.parsing import run_app

        run_app([name] if name in COMMANDS else COMMANDS, arguments)


def main() -> None:
    arguments = sys.argv[1:]
    name = arguments[0] if arguments else ""
    try:
        with report_write_errors():
            _run_command(name, arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. The flush at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except ThydaError as error:
        sys.exit(f"thyda: {error}")
    except ModuleNotFoundError as error:
        if not COMMANDS.get(name):
            raise
        install = f'pip install ".[{"cluster" if error.name == "submitit" else COMMANDS[name]}]"'
        sys.exit(f"thyda: {name} needs {error.name}; in Thyda's directory, run: {install}")
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        sys.exit(f"thyda: {error.filename}: {reason}" if error.filename else f"thyda: {reason}")
