"""Lets commands share a group of flags, which is declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for parameter in _parameters(command):
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flags += _parameters(groups[parameter.name])
        else:
            flags.append(parameter)

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        gathered = {
            name: group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**values, **gathered)

    vars(expanded)["__signature__"] = inspect.Signature(flags)
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    found = inspect.signature(function, eval_str=True).parameters.values()
    return [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in found]
