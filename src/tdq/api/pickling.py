"""Pickles a model with its code, for workers that cannot import it."""

from annotationlib import Format, get_annotations
from functools import cache
from io import BytesIO
from typing import Any

from tdq.extras import require


def dumps(value: object) -> bytes:
    _pickler_type()(file := BytesIO()).dump(value)
    return file.getvalue()


@cache
def _pickler_type() -> type[Any]:
    cloudpickle = require("cloudpickle", "all")

    class Pickler(cloudpickle.Pickler):  # type: ignore[name-defined,misc]
        def reducer_override(self, item: Any) -> Any:
            """cloudpickle evaluates annotations, which may name a type checker's imports."""
            try:
                return super().reducer_override(item)
            except NameError:
                annotate = item.__annotate__
                item.__annotations__ = get_annotations(item, format=Format.STRING)
                try:
                    return super().reducer_override(item)
                finally:
                    item.__annotate__ = annotate

    return Pickler
