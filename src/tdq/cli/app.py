"""Gathers the commands, and turns every failure into one message."""

import atexit
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import tdq
from tdq.cli.messages import describe, tell
from tdq.cli.streams import outliving_pipes

_COMMANDS = (
    *("dump", "quantize", "info", "show", "verify", "compare"),
    *("convert", "export", "calibrate", "prepare", "layouts", "import"),
)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer takes these two for the user's leaving, and would exit with 1 without a cause."""
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:
            raise OSError(f"{type(error).__name__}: {error}") from error


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tdq {tdq.__version__} ({tdq.active_isa()}, {tdq.num_threads()} threads)")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, help="Print the version and the instruction set."
        ),
    ] = False,
) -> None:
    pass


def app_with(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        callback=_options,
        help="Golden tensors for bringing neural networks up on NPUs, FPGAs and microcontrollers.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        name = "import_board" if command == "import" else command  # of its module and function
        app.command(command)(getattr(importlib.import_module(f"tdq.cli.{name}"), name))
    return app


def _spare_collections() -> None:
    """Full ones visit every module and every tensor's result, for up to a fifth of a command."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 if all is well, 1 for a difference or damage, and 2 for bad use or input."""
    if arguments is None:
        _spare_collections()
    words = sys.argv[1:] if arguments is None else arguments
    # Setting up the other commands would add a twentieth to a quick one.
    commands = words[:1] if words and words[0] in _COMMANDS else _COMMANDS
    try:
        with outliving_pipes(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}", words)
            app_with(commands)(arguments, prog_name="tdq")
    except Exception as error:
        if os.environ.get("TDQ_TRACEBACK"):
            raise
        tell("\n".join([describe(error), *getattr(error, "__notes__", [])]), words)
        sys.exit(2)
