"""The base of every block of a study file, and of every plugin's options."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)


def one_or_many(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Return a sentence with the nearest choice, after a space, or nothing if none is near."""
    nearest = difflib.get_close_matches(str(word).lower(), list(choices), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


OneOrMany = BeforeValidator(one_or_many)
"""Marks a list in a study file for which a single value may be written."""

Paths = Annotated[tuple[Path, ...], OneOrMany, Field(min_length=1)]
"""A path, a glob, or a list of either. `swelter.util.files.expand` gives the files."""


class Options(BaseModel):
    """Frozen settings that refuse unknown keys. Paths are relative to the study file.

    The docstring under a field is its entry in the reference and in ``swelter plugins``.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, block: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in block if isinstance(block, Mapping) else ():
            if key not in known:
                valid = f"Valid keys: {', '.join(known)}" if known else "It takes no options"
                raise ValueError(f"unknown key '{key}'.{did_you_mean(key, known)} {valid}")
        return block

    @field_validator("*")
    @classmethod
    def _beside_study_file(cls, value: Any, info: ValidationInfo) -> Any:
        folder = (info.context or {}).get("folder", Path())

        def anchored(item: Any) -> Any:
            if not isinstance(item, Path):
                return item
            return Path(os.path.abspath(folder / item.expanduser()))  # noqa: PTH100 - keeps links

        if type(value) in (list, tuple):
            return type(value)(map(anchored, value))
        return anchored(value)
