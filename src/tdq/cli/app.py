"""Gathers the commands, and turns every failure into one message."""

import atexit
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import tdq
from tdq.cli import (
    calibrate,
    compare,
    convert,
    dump,
    export,
    import_board,
    info,
    layouts,
    prepare,
    quantize,
    show,
    verify,
)

app = typer.Typer(
    help="Golden tensors for bringing neural networks up on NPUs, FPGAs and microcontrollers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    dump.dump,
    quantize.quantize,
    info.info,
    show.show,
    verify.verify,
    compare.compare,
    convert.convert,
    export.export,
    calibrate.calibrate,
    prepare.prepare,
    layouts.layouts,
):
    app.command()(command)
app.command("import")(import_board.import_board)

# The library's messages name Python's options.
_FLAGS = {
    r"\b(overwrite|trust|open_attention|lstm_steps)=True": lambda match: (
        "--" + match[1].replace("_", "-")
    ),
    r"\b(strict|check)=False": r"--no-\1",
    r'\b(nonfinite|keep|axis|bits)=(?:"(\w+)"|(\d+))': r"--\1 \2\3",
    r"\b(arithmetic|calibration|key|tensor|until|shape|stride|rows)=(?=[ .,]|$)": r"--\1",
    r"\b(size|resize|interpolation|fill|color|axes|mean|std|config|input|target|format|yuv|frame|"
    r"scale|zero_point|align|golden|model_info|model_name|dump_intermediate)=(?=[ .,:]|$)": (
        lambda match: "--" + match[1].replace("_", "-")
    ),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tdq {tdq.__version__} ({tdq.active_isa()}, {tdq.num_threads()} threads)")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, help="Print the version and the instruction set."
        ),
    ] = False,
) -> None:
    pass


def _spare_collections() -> None:
    """Full ones visit every module and every tensor's result, for up to a fifth of a command."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 if all is well, 1 for a difference or damage, and 2 for bad use or input."""
    if arguments is None:
        _spare_collections()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}", words)
            app(arguments, prog_name="tdq")
    except Exception as error:
        if os.environ.get("TDQ_TRACEBACK"):
            raise
        _tell("\n".join([_describe(error), *getattr(error, "__notes__", [])]), words)
        sys.exit(2)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, KeyError) and error.args and " " in str(error.args[0]):
        return str(error.args[0])
    is_plain = isinstance(error, (ValueError, TypeError, OSError, ImportError))
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


def _tell(message: str, arguments: Sequence[str]) -> None:
    """Python's options become flags. One that is a message's subject does if it was typed."""
    for typed in {word.partition("=")[0] for word in arguments if re.match(r"--\w", word)}:
        subject = re.escape(typed[2:].replace("-", "_"))
        after_file = "|(?<=: )" if "_" in subject else ""  # a plain word there may be the file's
        message = re.sub(rf"(?:^{after_file}){subject}(?= is )", typed, message)
    for option, flag in _FLAGS.items():
        message = re.sub(option, flag, message)  # type: ignore[call-overload]
    print(f"tdq: {message}", file=sys.stderr)
