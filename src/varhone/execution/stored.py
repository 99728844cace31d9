"""Dataclasses as versioned JSON text, exact to the bit. Reading follows annotations and runs no code."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from varhone import __version__
from varhone.archives import DAMAGE, refuse_newer
from varhone.errors import InputError
from varhone.execution.identity import digest

FORMAT_VERSION = 1
Stored = TypeVar("Stored")


def to_text(value: Any) -> str:
    content = _plain(value)
    versions = {"format_version": FORMAT_VERSION, "varhone": __version__}
    return json.dumps({**versions, "digest": digest(content), "content": content})


def from_text(kind: type[Stored], text: str | bytes, source: Path) -> Stored:
    try:
        stored = json.loads(text)
        refuse_newer(source, stored["format_version"], FORMAT_VERSION)
        if stored["varhone"] != __version__:
            cause = f"was made by varhone {stored['varhone']}, and this is {__version__}"
            raise InputError(source, cause, "use one release for the whole run")
        if stored["digest"] == digest(stored["content"]):
            return _rebuilt(kind, stored["content"])
    except DAMAGE:
        pass
    raise InputError(source, "is not a plan, or was edited or damaged", "make the plan again")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return {"dtype": value.dtype.name, "values": value.tolist()}
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value


def _rebuilt(kind: Any, plain: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if plain is None or origin is dict:
        return plain
    if origin is UnionType:
        return _rebuilt(arguments[0], plain)
    if origin in (list, tuple):
        return origin(_rebuilt(arguments[0], each) for each in plain)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuilt(hints[name], each) for name, each in dict(plain).items()})
    if isinstance(plain, dict):
        return np.array(plain["values"], plain["dtype"])[()]
    if isinstance(plain, list):
        return kind(*plain)  # a named tuple
    return Path(plain) if kind is Path else plain
