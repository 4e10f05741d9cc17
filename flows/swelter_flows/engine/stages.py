"""A stage is a function that fills a folder. Its result is stored under a digest of its content.

Stages take and give references to such folders, never arrays. A result that comes out the same
after its inputs changed therefore leaves everything downstream cached.
"""

import dataclasses
import functools
import pkgutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import xarray as xr
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from swelter.data.reading import read_source
from swelter.data.request import DataRequest, Request
from swelter.extension import Plugin, Source
from swelter.provenance import (
    input_digest,
    libraries_used,
    plugin_digest,
    plugin_modules,
    text_digest,
)
from swelter.study.base import Study
from swelter.util.code import used_code_digest
from swelter.util.files import digest, remove
from swelter.util.outside_code import files_in
from swelter.util.reductions import numpy_reductions
from swelter_flows.cache import Entry, share_files
from swelter_flows.errors import full_disk_explained

P = ParamSpec("P")
Settings = TypeVar("Settings", bound=BaseModel)


@dataclass(frozen=True)
class Stored:
    """A stage's finished folder, which nothing may change."""

    path: Path

    @property
    def digest(self) -> str:
        """The digest of its content, which is also its name."""
        return self.path.name

    def is_intact(self) -> bool:
        """Say whether the folder is still there, and as it was written."""
        return self.path.is_dir() and digest(self.path) == self.digest

    def __truediv__(self, name: str) -> Path:
        return self.path / name


@dataclass(frozen=True)
class Call:
    """A stage's function with its arguments, not yet run. It can be sent to any process."""

    function: str
    """As ``module:name``."""
    stage: str
    """One of the stages of the kind of study."""
    label: str
    """What the progress bar says."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @functools.cached_property
    def key(self) -> str:
        """A digest of the settings, the data and the code that the result depends on.

        Which libraries it uses shows only when it runs, so their versions are in its `Entry`.
        """
        code = used_code_digest(self.function.partition(":")[0])
        arguments = _identity([self.args, self.kwargs])
        return text_digest([self.function, arguments, code])

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The digests of the stages' results that it is given."""
        return digests_in([self.args, self.kwargs])

    @property
    def on_gpu(self) -> bool:
        """Whether it will use a GPU."""
        return bool(pkgutil.resolve_name(self.function).on_gpu(*self.args))

    @numpy_reductions()
    def run(self, store: Path, scratch: Path) -> Entry:
        """Run the stage in this process, and put its folder into ``store``."""
        store.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch) as partial, full_disk_explained(store):
            out = Path(partial, "out")
            out.mkdir()
            pkgutil.resolve_name(self.function).__wrapped__(out, *self.args, **self.kwargs)
            stored = Stored(store / digest(out))
            if stored.path.exists() and not stored.is_intact():
                remove(stored.path)
            share_files(out, stored.path)
            try:
                out.rename(stored.path)
            except OSError:
                if not stored.is_intact():  # else the same result is there already
                    raise
        plugins = (each for each in parts_of([self.args, self.kwargs]) if isinstance(each, Plugin))
        modules = {name for plugin in plugins for name in plugin_modules(plugin)}
        return Entry(stored.digest, libraries_used({self.function.partition(":")[0], *modules}))


def stage(
    name: str, label: str, *, on_gpu: Callable[..., bool] = lambda *_: False
) -> Callable[[Callable[Concatenate[Path, P], None]], Callable[P, Call]]:
    """Make ``function(out, ...)``, which fills the folder ``out``, return a `Call` of itself.

    The call is run again when its arguments change, or any code that the function's module
    imports. So a stage that draws figures does not share a module with one that trains.

    Parameters
    ----------
    name
        One of the stages of the kind of study, or ``report``: its row in ``timings.csv``.
    label
        What the progress bar says.
    on_gpu
        Says of a call's positional arguments whether it will use a GPU.
    """

    def decorate(function: Callable[Concatenate[Path, P], None]) -> Callable[P, Call]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> Call:
            return Call(f"{function.__module__}:{function.__name__}", name, label, args, kwargs)

        vars(call)["on_gpu"] = on_gpu
        return call

    return decorate


def only(settings: Settings, *names: str) -> Settings:
    """Return settings that have just the named, perhaps dotted, fields.

    A stage that is given them is not run again when another field changes. It cannot depend on
    one unnoticed either, as the others are not there to read.
    """
    nested: dict[str, list[str]] = {}
    for head, _, tail in (name.partition(".") for name in names):
        nested.setdefault(head, []).extend([tail] if tail else [])
    blocks = {head: getattr(settings, head) for head in nested}
    part = settings.model_copy(
        update={head: only(blocks[head], *tails) for head, tails in nested.items() if tails}
    )
    for name in vars(settings).keys() - nested.keys():
        object.__delattr__(part, name)  # as settings are frozen
    return part


@dataclass(frozen=True)
class Reading:
    """A request to a source, with the digests of the files behind it."""

    name: str
    source: Source
    request: Request
    files: Mapping[Path, str]
    nonce: str
    """Differs every time for a source that names no files, which is thus always read again."""

    @classmethod
    def of(cls, study: Study, need: DataRequest, digest_of: Callable[[Path], str]) -> "Reading":
        """Find the files that answer a need, downloading them if need be."""
        source = study.data[need.data]
        files = source.files(need.request)
        digests = {path: digest_of(path) for path in files or ()}
        nonce = uuid.uuid4().hex if files is None else ""
        return cls(need.data, source, need.request, digests, nonce)

    @functools.cached_property
    def digest(self) -> str:
        """A digest of all that it reads. Many calls share a reading, which may have many files."""
        files = [(str(path), content) for path, content in self.files.items()]
        return text_digest([_identity([self.name, self.source, self.request, self.nonce]), files])

    def read(self) -> xr.Dataset:
        """Return the validated Dataset."""
        return read_source(self.source, self.request, self.name)


def parts_of(value: Any) -> Iterator[Any]:
    """Yield a stage's argument and all that it holds, down to sources and stages' results."""
    yield value
    match value:
        case Source() | Stored():
            return
        case Reading():
            yield value.source
        case Mapping():
            yield from parts_of(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from parts_of(item)
        case _ if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
            yield from parts_of(vars(value))


def digests_in(value: Any) -> list[str]:
    """Return the digests of the stages' results in an argument."""
    return [*dict.fromkeys(each.digest for each in parts_of(value) if isinstance(each, Stored))]


def _identity(value: Any, *, folders: bool = False) -> Any:
    """Return plain values that are equal only for arguments that give the same result.

    A file counts by its content. So does a folder that a plugin's option names; but of a source's
    folder, only the files that a `Reading` lists.
    """
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Stored():
            return value.digest
        case Path():
            files = files_in([value]) if folders or value.is_file() else ()
            return [str(value), [[str(file), input_digest(file)] for file in files]]
        case date():
            return value.isoformat()
        case Reading():
            return value.digest
        case Plugin():
            options = _identity(vars(value), folders=not isinstance(value, Source))
            return [value.kind, value.name, plugin_digest(value), options]
        case Mapping():
            return [[repr(key), _identity(item, folders=folders)] for key, item in value.items()]
        case list() | tuple() | range():
            return [_identity(item, folders=folders) for item in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case _ if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
            code = used_code_digest(type(value).__module__)
            return [code, _identity(vars(value), folders=folders)]
    return to_jsonable_python(value)
