"""SigmaStar's input_config.ini."""

import configparser
import math
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from tdq.errors import listed, one_of
from tdq.targets.text_files import read_lines

# The vendor's names, and tdq's.
FORMATS = {
    "RGB": "rgb",
    "BGR": "bgr",
    "RGBA": "rgba",
    "BGRA": "bgra",
    "YUV_NV12": "nv12",
    "GRAY": "gray",
    "RAWDATA_F32_NHWC": "f32",
    "RAWDATA_S16_NHWC": "s16",
}
_UNPUBLISHED = re.compile(r"RAWDATA_(\w+_NHWX|U8_\w+)", re.IGNORECASE)
_MEANS = ("mean_red", "mean_green", "mean_blue")
_NUMBERS = ("mean", "std_value", *_MEANS)
INPUT_KEYS = ("inputs", "training_input_formats", "input_formats", "quantizations", *_NUMBERS)
_KEYS = (*INPUT_KEYS, "outputs", "dequantizations")
_SECOND_SETTING = re.compile(rf"\s*({'|'.join(_KEYS)})\s*=", re.IGNORECASE)
_NUMBER_ALONE = re.compile(r"\s*[-+]?[\d.]+\s*(;|$)")
_LINE = re.compile(r"$|[;#]|\[[^]#]+]|[^=#]+=")
_QUOTES = " \t'\"\u2018\u2019\u201c\u201d"


@dataclass(frozen=True)
class Input:
    """`mean` and `std` are in the order red, green, blue, or None if the file has none."""

    name: str
    format: str
    training_format: str
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    quantized: bool

    @property
    def is_image(self) -> bool:
        return not self.format.startswith("RAWDATA")


@dataclass(frozen=True)
class InputConfig:
    path: Path
    inputs: tuple[Input, ...]
    outputs: dict[str, bool | None]  # whether the board dequantizes each, where the file says
    sections: dict[str, dict[str, str]]  # every key, known or not

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> InputConfig:
        lines = read_lines(Path(path))
        try:
            sections = _sections(lines, Path(path).name)
            inputs = _inputs(sections.get("INPUT_CONFIG", {}))
            return cls(Path(path), inputs, _outputs(sections.get("OUTPUT_CONFIG", {})), sections)
        except (ValueError, configparser.Error) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())[:400]}") from None


def _sections(lines: list[str], source: str) -> dict[str, dict[str, str]]:
    # NFKC turns the punctuation of a Chinese keyboard into ASCII.
    lines = [" ".join(unicodedata.normalize("NFKC", line).split()) for line in lines]
    for number, line in enumerate(lines, 1):  # the parser would gather all of these, and slowly
        if not _LINE.match(line):
            raise ValueError(f"line {number} is {line[:60]!r}, but must be such as inputs=data")
    parser = _Parser(delimiters="=", inline_comment_prefixes="#", interpolation=None)
    parser.read_file((line.upper() if line[:1] == "[" else line for line in lines), source)
    return {
        name.strip(): {key: _value(key, text) for key, text in parser.items(name)}
        for name in parser.sections()
    }


class _Parser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        """Lists are named in the singular too."""
        key = optionstr.lower()
        return f"{key}s" if key in ("quantization", "dequantization") else key


def _value(key: str, text: str) -> str:
    value, _, rest = text.partition(";")
    if second := _SECOND_SETTING.match(rest):
        raise ValueError(f"{second[1]} follows {key} on its line, where it is a comment: move it")
    if key in _NUMBERS and _NUMBER_ALONE.match(rest):
        raise ValueError(
            f"{key} is {text!r}, but a ; begins a comment: put colons between channels"
        )
    return value.strip(_QUOTES)


def _items(section: dict[str, str], key: str) -> list[str]:
    text = section.get(key, "").rstrip(", ")
    return [item.strip(_QUOTES) for item in text.split(",")] if text else []


def _names(section: dict[str, str], key: str) -> list[str]:
    names = _items(section, key)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError(f"{key} is {section[key]!r}, but must name each tensor once")
    return names


def _each(section: dict[str, str], key: str, names: list[str]) -> dict[str, str]:
    """A key's entry for each tensor. One entry stands for all."""
    items = _items(section, key)
    if len(items) > 1 and len(items) != len(names):
        hint = ": commas separate tensors, and colons channels" if key in _NUMBERS else ""
        raise ValueError(f"{key} has {len(items)} entries for {listed(names) or 'none'}{hint}")
    return dict(zip(names, items * len(names), strict=False))


def _inputs(section: dict[str, str]) -> tuple[Input, ...]:
    names = _names(section, "inputs")
    if not names:
        raise ValueError("there is no [INPUT_CONFIG] with inputs")
    boards, trainings = (
        {name: _format(key, text) for name, text in _each(section, key, names).items()}
        for key in ("input_formats", "training_input_formats")
    )
    if not (boards := boards or trainings):
        raise ValueError("[INPUT_CONFIG] needs input_formats or training_input_formats")
    images = [name for name in names if not boards[name].startswith("RAWDATA")]
    numbers = {
        key: _each(section, key, images if len(_items(section, key)) == len(images) else names)
        for key in _NUMBERS
    }
    quantized = _each(section, "quantizations", names)
    inputs = []
    for name in names:
        board = boards[name]
        own = {key: _channels(key, texts[name]) for key, texts in numbers.items() if name in texts}
        if name in images and 0 in own.get("std_value", ()):
            raise ValueError(f"the std_value of {name} holds 0, which nothing can be divided by")
        inputs.append(
            Input(
                name,
                board,
                _training_format(name, board, trainings.get(name)),
                _mean(own, board),
                own.get("std_value"),
                _truth("quantizations", quantized.get(name, "TRUE")),
            )
        )
    return tuple(inputs)


def _outputs(section: dict[str, str]) -> dict[str, bool | None]:
    names = _names(section, "outputs")
    stated = _each(section, "dequantizations", names)
    return {name: _truth("dequantizations", stated[name]) if stated else None for name in names}


def _format(key: str, text: str) -> str:
    if _UNPUBLISHED.fullmatch(text):
        raise ValueError(f"{key} has {text}, which is not supported: its layout is not published")
    return one_of(key, text, FORMATS)


def _training_format(name: str, board: str, training: str | None) -> str:
    is_yuv = board in ("YUV_NV12", "GRAY")
    if training is None:
        return "RGB" if is_yuv else board
    if training == "YUV_NV12":
        raise ValueError(f"{name} is trained on YUV_NV12, which is not supported: name RGB or BGR")
    if (
        board.startswith("RAWDATA") != training.startswith("RAWDATA")
        or (board == "GRAY" and training not in ("RGB", "GRAY"))
        or (training == "GRAY" and board != "GRAY")
    ):
        raise ValueError(
            f"for {name}, input_formats={board} contradicts training_input_formats={training}"
        )
    return training


def _channels(key: str, text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.split(":")))
    except ValueError:
        values = ()
    is_single = key in _MEANS
    if len(values) not in (1, 1 if is_single else 3) or not all(map(math.isfinite, values)):
        wanted = "a number" if is_single else "a number, or three with colons between"
        raise ValueError(f"{key} is {text!r}, but must be {wanted}")
    return values if is_single else (values * 3)[:3]


def _mean(numbers: dict[str, tuple[float, ...]], board: str) -> tuple[float, ...] | None:
    given = [key for key in _MEANS if key in numbers]
    if not given:
        return numbers.get("mean")
    needed = _MEANS[:1] if board == "GRAY" or board.startswith("RAWDATA") else _MEANS
    if missing := [key for key in needed if key not in given]:
        raise ValueError(f"there is {listed(given)}, but no {listed(missing)}")
    mean = tuple(numbers.get(key, (0.0,))[0] for key in _MEANS)
    if numbers.get("mean", mean)[: len(needed)] != mean[: len(needed)]:
        raise ValueError(f"mean contradicts {listed(given)}: keep one of them")
    return mean


def _truth(key: str, text: str) -> bool:
    return one_of(key, text, ("TRUE", "FALSE")) == "TRUE"
