"""The base of every block of a study file, and of every plugin's options."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


def one_or_many(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Paths = Annotated[tuple[Path, ...], BeforeValidator(one_or_many), Field(min_length=1)]
"""A path, a glob, or a list of either. `swelter.files.expand` gives the files."""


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
