"""The options of a block or a plugin, in words."""

import json
from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


class Option(NamedTuple):
    """One key of a study file."""

    name: str
    default: str
    meaning: str


def describe_options(model: type[BaseModel]) -> list[Option]:
    """Return each field's name, its default as it would be typed, and its docstring."""
    options = []
    for name, field in model.model_fields.items():
        default = "required"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = json.dumps(value).replace('"', "") or "required"
        options.append(Option(name, default, " ".join((field.description or "").split())))
    return options
