"""Parameters that know their range, their published value and their spelling as text."""

import inspect
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar, Self, get_args, get_origin

import numpy as np

from gpucnv.errors import GpucnvError

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_MOST_LISTED = 12


def parameter(default: Any, least: float = 0, most: float = math.inf, **published: Any) -> Any:
    """A field with its range, if it is a number, and ``paper=`` its published value, if that differs."""
    return field(default=default, metadata={"least": least, "most": most, **published})


def choice(default: str | None, *words: str, **published: Any) -> Any:
    """A field that is one of these words."""
    return field(default=default, metadata={"words": words, **published})


@dataclass(frozen=True, kw_only=True)
class Method:
    """A choice at one step of a run. `name` is its name on the command line.

    It keeps `probe_bytes` in memory for each probe. If it works on whole chromosomes, it needs
    `strip_bytes` for each value of a strip.
    """

    name: ClassVar[str]
    probe_bytes: ClassVar[int] = 0
    strip_bytes: ClassVar[int] = 0

    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(
                self, each.name, _checked(f"{self.name}.{each.name}", getattr(self, each.name), each)
            )

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The method with the values of its paper, and without gpucnv's repairs."""
        values = {each.name: each.metadata["paper"] for each in fields(cls) if "paper" in each.metadata}
        return cls(**values | changes)

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def manual(cls) -> str:
        """The summary, and each parameter with its values and what the docstrings say of it."""
        docs = "\n".join(inspect.cleandoc(each.__doc__ or "") for each in cls.__mro__)
        meanings = dict(re.findall(r"^(\w+)\n((?: {4}.*\n?)+)", docs, re.MULTILINE))
        published, lines = cls.published().values(), [cls.summary(), ""]
        for name, value in cls().values().items():
            in_paper = "" if published[name] == value else f"    (with --paper: {published[name]})"
            lines += [
                f"{cls.name}.{name}={_as_typed(value)}{in_paper}".lower(),
                meanings[name].rstrip().replace("`", ""),
            ]
        return "\n".join(lines).rstrip()

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these fields changed. Values may be text, as typed after ``--set``."""
        known = {each.name: each for each in fields(self)}
        for name in settings.keys() - known.keys():
            advice = f"Choose {one_of(known)}" if known else "It has none"
            raise GpucnvError(f"{self.name} has no parameter {name!r}. {advice}.")
        return replace(self, **{name: _parsed(value, known[name]) for name, value in settings.items()})

    def values(self) -> dict[str, Any]:
        """The parameters, as JSON can hold them."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: str(value) if isinstance(value, Path) else value for name, value in values.items()}

    def files(self) -> list[Path]:
        return [value for each in fields(self) if isinstance(value := getattr(self, each.name), Path)]


def one_of(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def _as_typed(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def _types(declared: Field) -> tuple[Any, ...]:
    return get_args(declared.type) or (declared.type,)


def _parsed(value: Any, declared: Field) -> Any:
    if not isinstance(value, str):
        return value
    if (word := value.strip().lower()) in _WORDS:
        return _WORDS[word]
    try:
        if get_origin(declared.type) is tuple:
            return tuple(map(float, value.split(",")))
        return value if str in _types(declared) else float(value)
    except ValueError:
        return value


def _checked(label: str, value: Any, declared: Field) -> Any:
    """The value as the field's own type, which keeps cache keys the same however it was spelled."""
    types = _types(declared)
    if value is None and NoneType in types:
        return None
    if words := declared.metadata.get("words"):
        wanted = one_of(words)
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
    elif str in types:
        wanted = "a file"
        if isinstance(value, str | os.PathLike) and str(value):
            return Path(value).expanduser().absolute()
    elif get_origin(declared.type) is tuple:
        wanted = f"1 to {_MOST_LISTED} numbers, with commas between them"
        listed = np.ravel(value)
        if listed.dtype.kind in "iuf" and 0 < len(listed) <= _MOST_LISTED and np.isfinite(listed).all():
            return tuple(map(float, listed))
    elif bool in types:
        wanted = "true or false"
        if isinstance(value, Integral | float | np.bool_) and value in (0, 1):
            return bool(value)
    else:
        least, most = declared.metadata["least"], declared.metadata["most"]
        wanted = f"{least:,} or more" if most == math.inf else f"{least:,} to {most:,}"
        wanted = "a number" if least == -math.inf else wanted
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(number := float(value)):
            value = int(number) if number.is_integer() else number
            if int in types and not number.is_integer():
                wanted = f"a whole number, {wanted}"
            elif least <= number <= most:
                return types[0](number)
    raise GpucnvError(f"{label} is {value!r}. Choose {wanted}{', or none' * (NoneType in types)}.")
