"""Words the library's errors and advice for the command line."""

import re
import sys
from collections.abc import Sequence

from tdq.cli.streams import outliving_pipes

# The library's messages name Python's options.
_FLAGS = {
    r"\b(overwrite|partial|trust|open_attention|lstm_steps)=True": lambda match: (
        "--" + match[1].replace("_", "-")
    ),
    r'tdq\.Layout\("(\w+)", "(\w+)"\)': r"--layout \1:\2",
    r"\b(strict|check)=False": r"--no-\1",
    r'\b(nonfinite|keep|axis|bits|level)=(?:"(\w+)"|(\d+))': r"--\1 \2\3",
    r"\b(arithmetic|calibration|key|tensor|until|shape|stride|rows)=(?=[ .,]|$)": r"--\1",
    r"\b(size|resize|interpolation|fill|color|axes|mean|std|config|input|target|format|yuv|frame|"
    r"scale|zero_point|align|golden|model_info|model_name|dump_intermediate)=(?=[ .,:]|$)": (
        lambda match: "--" + match[1].replace("_", "-")
    ),
}


def with_flags(message: str) -> str:
    for option, flag in _FLAGS.items():
        message = re.sub(option, flag, message)  # type: ignore[call-overload]
    return message


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, KeyError) and error.args and " " in str(error.args[0]):
        return str(error.args[0])
    if isinstance(error, MemoryError):
        return f"there is not enough memory. {error}".strip()
    is_plain = isinstance(error, (ValueError, TypeError, OSError, ImportError))
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


def tell(message: str, arguments: Sequence[str]) -> None:
    """Python's options become flags. One that is a message's subject does if it was typed."""
    for typed in {word.partition("=")[0] for word in arguments if re.match(r"--\w", word)}:
        subject = re.escape(typed[2:].replace("-", "_"))
        after_file = "|(?<=: )" if "_" in subject else ""  # a plain word there may be the file's
        message = re.sub(rf"(?:^{after_file}){subject}(?= is )", typed, message)
    with outliving_pipes():
        print(f"tdq: {with_flags(message)}", file=sys.stderr)
