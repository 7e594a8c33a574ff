"""JSON that keeps every digit."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

_MAX_INT_DIGITS = 4300  # int() refuses longer text


@dataclasses.dataclass(frozen=True)
class Encoded:
    """JSON text that `dumps` writes as it is."""

    text: str


def dumps(value: object) -> str:
    """Write a value as JSON, or raise TypeError or ValueError. A Decimal becomes a number."""
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, allow_nan=False, ensure_ascii=False)
    if isinstance(value, Encoded):
        return value.text
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no {value}: give a finite number")
        return str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_key(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if isinstance(value, set | frozenset):
        # A set's order differs between processes, and a rerun must send the same arguments.
        return "[" + ",".join(sorted(map(dumps, value))) + "]"
    if isinstance(value, BaseModel):
        return dumps(value.model_dump(by_alias=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dumps({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise TypeError("Semel stores and shows this value: read a secret inside the function")
    if isinstance(value, Iterator):
        raise TypeError("an iterator can be read only once: give a list")
    return dumps(to_jsonable_python(value))


def loads(text: str | bytes) -> Any:
    """Read JSON. A fraction is a float if that has the same digits, and otherwise a Decimal."""
    return json.loads(text, parse_float=_fraction, parse_int=_integer)


def _key(key: object) -> str:
    text = dumps(key)
    return text if text.startswith('"') else json.dumps(text)


def _fraction(digits: str) -> float | Decimal:
    number = float(digits)
    return number if repr(number) == digits else Decimal(digits)


def _integer(digits: str) -> int | Decimal:
    return int(digits) if len(digits) <= _MAX_INT_DIGITS else Decimal(digits)
