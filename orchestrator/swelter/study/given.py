"""New data for a saved model: a study file, files, or Datasets that are already in memory."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import xarray as xr
from pydantic import InstanceOf

from swelter.data.request import Request
from swelter.errors import StudyError
from swelter.extension import Source
from swelter.study.base import Study
from swelter.study.load import BASE, load_studies

S = TypeVar("S", bound=Study)
Given = str | os.PathLike[str] | Mapping[str, Any] | None


class InMemory(Source):
    """A Dataset in the vocabulary. It passes the same checks as any source's."""

    name: ClassVar[str] = "given Dataset"
    dataset: InstanceOf[xr.Dataset]

    def read(self, request: Request) -> xr.Dataset:
        """Return all of it."""
        return self.dataset


def with_data(study: S, given: Given, variant: str = BASE) -> S:
    """Return a study that reads other data.

    ``given`` is a study file, whose sources of the same names are taken; or a mapping from those
    names to Datasets, or to paths for the study's own sources.
    """
    if given is None:
        return study
    if isinstance(given, str | os.PathLike):
        studies = load_studies(os.fspath(given))
        return with_sources(study, studies.get(variant, studies[BASE]).data, given)
    if not isinstance(given, Mapping):
        raise StudyError(
            f"a model cannot read a {type(given).__name__}. Give a study file, or a dict from "
            f"any of {', '.join(study.data)} to a Dataset or a path."
        )
    sources = dict(study.data)
    for name, value in given.items():
        if name not in sources:
            raise StudyError(f"the model reads no '{name}'. Use any of: {', '.join(sources)}.")
        if isinstance(value, xr.Dataset):
            sources[name] = InMemory(dataset=value)
        elif "path" in type(sources[name]).model_fields:
            sources[name] = sources[name].model_validate(dict(sources[name]) | {"path": value})
        else:
            raise StudyError(f"the source '{name}' reads no files. Give it a Dataset.")
    return study.model_copy(update={"data": sources})


def with_sources(study: S, sources: Mapping[str, Source], file: str | os.PathLike[str]) -> S:
    """Return a study that reads a study file's sources in place of its own of those names."""
    if lacking := [name for name in study.data if name not in sources]:
        raise StudyError(f"{file}: data: the model also reads '{lacking[0]}'. Add that source.")
    return study.model_copy(update={"data": sources})
