"""The Typer application."""

import importlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    """Rejects a repeated single-value option, of which Typer would silently keep only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if (
                count > 1
                and isinstance(parameter, TyperOption)
                and not (parameter.multiple or parameter.is_flag)
            ):
                ctx.fail(f"{parameter.opts[0]} was given {count} times, but may be given only once")
        return super().parse_args(ctx, args)


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"thyda {version('thyda')}")
        raise typer.Exit


def _parse_global_options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """From raw corpora to a translator that runs on your own machine."""


def build_app(names: Iterable[str]) -> typer.Typer:
    """An application with only the commands in `names`, so that no other command's module is imported."""
    app = typer.Typer(
        callback=_parse_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = importlib.import_module(f"thyda.cli.{name}")
        if hasattr(module, "commands"):
            for subcommand in module.commands.registered_commands:
                subcommand.cls = StrictCommand
            app.add_typer(module.commands, name=name)
        else:
            app.command(name, cls=getattr(module, "Command", StrictCommand))(module.command)
    return app


def run_app(names: Iterable[str], arguments: list[str]) -> None:
    build_app(names)(arguments, prog_name="thyda")
