"""A stage is a function that fills a folder. Its result is stored under a digest of its content.

Stages take and give references to such folders, never arrays. A result that comes out the same
after its inputs changed therefore leaves everything downstream cached.
"""

import dataclasses
import functools
import pkgutil
import tempfile
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import xarray as xr
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from swelter.data.request import DataRequest, Request
from swelter.extension import Plugin, Source
from swelter.provenance import (
    input_digest,
    package_versions,
    plugin_digest,
    text_digest,
)
from swelter.study.base import Study
from swelter.util.code import used_code_digest
from swelter.util.files import digest, remove
from swelter.util.reductions import numpy_reductions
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
        """A digest of all that the result depends on: settings, data, and the code that it uses."""
        code = used_code_digest(self.function.partition(":")[0])
        arguments = _identity([self.args, self.kwargs])
        return text_digest([self.function, arguments, code, package_versions()])

    @property
    def on_gpu(self) -> bool:
        """Whether it will use a GPU."""
        return bool(pkgutil.resolve_name(self.function).on_gpu(*self.args))

    @numpy_reductions()
    def run(self, store: Path, scratch: Path) -> str:
        """Run the stage in this process, and return the name of its folder in ``store``."""
        store.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch) as partial, full_disk_explained(store):
            out = Path(partial, "out")
            out.mkdir()
            pkgutil.resolve_name(self.function).__wrapped__(out, *self.args, **self.kwargs)
            stored = Stored(store / digest(out))
            if stored.path.exists() and not stored.is_intact():
                remove(stored.path)
            try:
                out.rename(stored.path)
            except OSError:
                if not stored.is_intact():  # else the same result is there already
                    raise
        return stored.digest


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
    kept = {}
    for head in dict.fromkeys(name.partition(".")[0] for name in names):
        tails = [name.removeprefix(f"{head}.") for name in names if name.startswith(f"{head}.")]
        value = getattr(settings, head)
        kept[head] = only(value, *tails) if tails else value
    part = settings.model_copy()
    object.__setattr__(part, "__dict__", kept)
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

    def read(self) -> xr.Dataset:
        """Return the validated Dataset."""
        from swelter.data.reading import read_source

        return read_source(self.source, self.request, self.name)


def _identity(value: Any) -> Any:
    """Return plain values that are equal only for arguments that give the same result."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Stored():
            return value.digest
        case Path():  # a plugin's option may name a file, such as pretrained weights
            return [str(value), input_digest(value) if value.is_file() else None]
        case date():
            return value.isoformat()
        case Plugin():
            return [value.kind, value.name, plugin_digest(value), _identity(vars(value))]
        case BaseModel():
            return [used_code_digest(type(value).__module__), _identity(vars(value))]
        case Mapping():
            return [[repr(key), _identity(item)] for key, item in value.items()]
        case list() | tuple() | range():
            return [_identity(item) for item in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case _ if dataclasses.is_dataclass(value):
            return [used_code_digest(type(value).__module__), _identity(vars(value))]
    return to_jsonable_python(value)
