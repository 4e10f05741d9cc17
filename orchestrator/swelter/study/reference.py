"""The options of a block or a plugin, in words, for the manual and ``swelter plugins``."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from swelter.extension import Plugin
from swelter.extension.catalogue import HOOKS, Catalogue
from swelter.installed_kinds import kind_names, load_kind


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
            value = field.get_default(call_default_factory=True)
            value = {} if isinstance(value, BaseModel) else to_jsonable_python(value)
            default = json.dumps(value).replace('"', "") or "required"
        blocks = _blocks(field.annotation)
        options.append(Option(name, default, _plain(field.description or summary(*blocks[:1]))))
    return options


def summary(*models: type) -> str:
    """Return the first paragraph of a class's docstring, if a class is given."""
    return _plain("".join(inspect.getdoc(model) or "" for model in models).partition("\n\n")[0])


def reference_page() -> str:
    """Return the manual's page on every key of a study file and of each built-in plugin."""
    lines = [
        "# Study file reference",
        "Written by `make docs` from the models that validate a study. "
        "[The study file](study.md) explains the whole.",
    ]
    for kind in kind_names():
        lines += _sections(load_kind(kind).study_class(), f"kind: {kind}", "", "##")
    built_in = [each.plugin for each in Catalogue().installed if each.package == "swelter"]
    for protocol in HOOKS:
        lines.append(f"## Plugins: {protocol.kind}")
        for plugin in sorted(built_in, key=lambda plugin: plugin.name):
            if plugin.kind == protocol.kind:
                lines += [f"### `use: {plugin.name}`", summary(plugin), *_table(plugin)]
    return "\n\n".join(lines) + "\n"


def _sections(model: type[BaseModel], title: str, prefix: str, level: str) -> Iterator[str]:
    yield from (f"{level} `{title}`", *_table(model))
    for name, field in model.model_fields.items():
        for block in _blocks(field.annotation):
            if not issubclass(block, Plugin):
                path = prefix + name + (".NAME" if get_origin(field.annotation) is dict else "")
                yield from _sections(block, path, f"{path}.", "###")


def _table(model: type[BaseModel]) -> list[str]:
    rows = [
        f"| `{name}` | {default if default == 'required' else f'`{default}`'} | {meaning} |"
        for name, default, meaning in describe_options(model)
    ]
    return ["\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])] if rows else []


def _blocks(annotation: Any) -> list[type[BaseModel]]:
    """Return the models in a field's type."""
    if not get_args(annotation):
        is_block = inspect.isclass(annotation) and issubclass(annotation, BaseModel)
        return [annotation] if is_block else []
    return [block for inner in get_args(annotation) for block in _blocks(inner)]


def _plain(text: str) -> str:
    return " ".join(text.replace("``", "`").replace("|", "\\|").split())
