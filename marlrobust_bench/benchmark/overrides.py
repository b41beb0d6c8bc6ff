"""Turning `--set` and `--seeds` into checked values."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Integral
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from marlrobust_bench.errors import UsageError, unknown

LARGEST_SEED = 2**32 - 1


def parse_seeds(seeds: str | int | Iterable[int]) -> list[int]:
    parts = seeds.split(",") if isinstance(seeds, str) else list(seeds) if isinstance(seeds, Iterable) else [seeds]
    numbers = [int(part) for part in parts if _is_seed(part)]
    if not numbers or len(numbers) < len(parts):
        raise UsageError(
            f"bad seed list {seeds!r}; give whole numbers from 0 to {LARGEST_SEED} with commas, as in 0,1,2"
        )
    if len(set(numbers)) < len(numbers):
        raise UsageError(
            f"bad seed list {seeds!r}: a seed is repeated; use {','.join(map(str, dict.fromkeys(numbers)))}"
        )
    return numbers


def _is_seed(part: Any) -> bool:
    if isinstance(part, str):
        return part.strip().isdecimal() and len(part) < 20 and int(part) <= LARGEST_SEED
    return isinstance(part, Integral) and 0 <= int(part) <= LARGEST_SEED


def parse_overrides(overrides: Mapping[str, Any] | Iterable[str] | str) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    parsed = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise UsageError(f"bad setting {override!r}; write KEY=VALUE, as in team.steps=200000")
        try:
            parsed[key] = json.loads(text)
        except ValueError:
            parsed[key] = None if text.lower() == "none" else text
    return parsed


@cache
def setting_fields(model: type[BaseModel], prefix: str = "") -> list[tuple[str, FieldInfo]]:
    """Each setting's dotted key and field."""
    fields = []
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            fields += setting_fields(field.annotation, f"{prefix}{name}.")
        else:
            fields.append((prefix + name, field))
    return fields


def unknown_setting(key: str, keys: Iterable[str]) -> UsageError:
    same_field = [known for known in keys if known.endswith(f".{key}")]
    return unknown("setting", key, same_field or keys, listing="'mrbench list settings' shows them all.")


def apply_overrides[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Build `model`, whose fields are sections, from dotted keys."""
    keys = dict(setting_fields(model))
    nested: dict[str, Any] = {section: {} for section in model.model_fields}
    for key, value in values.items():
        if key not in keys:
            raise unknown_setting(key, keys)
        *sections, name = key.split(".")
        level = nested
        for section in sections:
            level = level.setdefault(section, {})
        level[name] = value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key, reason = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"bad setting {key}{f'={values[key]}' if key in values else ''}: {reason}") from None
