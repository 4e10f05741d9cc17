"""Daily output of the Coupled Model Intercomparison Project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from swelter.data.model_runs import ModelRuns
from swelter.data.sources import GriddedSource
from swelter.errors import DataError
from swelter.extension import Paths, Source, hookimpl

if TYPE_CHECKING:
    from contextlib import ExitStack

    import xarray as xr

    from swelter.data.gridded.reader import Contents
    from swelter.data.request import Request

# The global attributes that name a model and its ensemble member, in CMIP6 and in CMIP5.
RUN_ATTRIBUTES = ("source_id", "variant_label", "model_id", "realization")


class Cmip6(ModelRuns, GriddedSource):
    """Runs of CMIP6 or CMIP5 models, in any calendar, from files of your own."""

    name: ClassVar[str] = "cmip6"

    path: Paths
    """A file, a pattern such as ``data/*.nc``, or a list of either. ``{model}`` stands for the name
    of each run."""

    def mend(self, dataset: xr.Dataset, path: Path) -> xr.Dataset:
        run = " ".join(str(dataset.attrs[key]) for key in RUN_ATTRIBUTES if key in dataset.attrs)
        for variable in dataset.data_vars.values():
            variable.attrs["run"] = run
        if "mrsos" in dataset and "mrsos" not in (each.name for each in self.variables.values()):
            # It is kg m-2 in the top 10 cm, which would hold 100 kg m-2 of pure water.
            dataset["mrsos"].attrs["units"] = "0.01 m3 m-3"
            dataset = dataset.rename(mrsos="swvl1")
        return dataset

    def contents(self, request: Request, open_files: ExitStack) -> Contents:
        contents = super().contents(request, open_files)
        # Each run has weather of its own: one's circulation says nothing of another's heat.
        runs = {f.array.attrs["run"]: f.path.name for fields in contents.values() for f in fields}
        runs.pop("", None)
        if len(runs) > 1:
            listing = " and ".join(f"{run} ({file})" for run, file in list(runs.items())[:2])
            raise DataError(
                f"The files come from different runs: {listing}.", "Narrow `path` to one."
            )
        return contents


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Cmip6]
