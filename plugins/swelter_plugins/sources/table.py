"""Your own tables."""

from typing import ClassVar, Self

from pydantic import model_validator

from swelter.data.messages import file_names, listed
from swelter.data.model_runs import ModelRuns
from swelter.data.request import Request
from swelter.data.sources import TableSource
from swelter.data.tables.columns import Column
from swelter.data.tables.reader import columns_in
from swelter.errors import DataError
from swelter.extension import Paths, Source, hookimpl


class Table(ModelRuns, TableSource):
    """A station's or some regions' series, as text, a workbook or Parquet."""

    name: ClassVar[str] = "table"

    path: Paths
    """A file, a pattern such as ``data/*.csv``, or a list of either. ``{model}`` stands for the
    name of each climate-model run."""
    model_column: str | None = None
    """The column that names each row's climate-model run, in a table of several."""

    @model_validator(mode="after")
    def _runs_named_once(self) -> Self:
        if self.model_column and super().holds_runs():
            raise ValueError("name the runs by `model_column` or by {model} in `path`, not both")
        return self

    def holds_runs(self) -> bool:
        return bool(self.model_column) or super().holds_runs()

    def run_names(self) -> list[str]:
        if not self.model_column:
            return super().run_names()
        return sorted({column.model for column in self._all_runs(Request())})

    def parsed_columns(self, request: Request) -> list[Column]:
        columns = self._all_runs(request)
        if not self.model_column or self.model is None:
            return columns
        if chosen := [column for column in columns if column.model == self.model]:
            return chosen
        raise DataError(
            f"{file_names(self.files(request))} has no run {self.model!r}.",
            f"Set `model` to one of: {listed(self.run_names())}.",
        )

    def _all_runs(self, request: Request) -> list[Column]:
        paths = self.files(request)
        return [
            column for path in paths for column in columns_in(path, self, (), self.model_column)
        ]


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Table]
