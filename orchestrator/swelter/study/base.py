"""What every study has, whatever its kind."""

from abc import ABC, abstractmethod
from pathlib import Path

from pydantic import Field

from swelter.data.request import DataRequest
from swelter.extension import Plugin
from swelter.options import Options
from swelter.study.blocks import Name, SourceSlot


class Tuning(Options):
    """The search for hyperparameters."""

    trials: int = Field(20, ge=0, le=10_000)
    """Optuna trials. With 0, the settings are used as they stand."""


class Study(Options, ABC):
    """One variant of a study file, with its plugins made and its defaults filled in."""

    name: Name
    """Names the experiment, the registered models and the results folder."""
    kind: str
    seed: int = Field(0, ge=0, lt=2**32)
    """Every random stream derives from it."""
    data: dict[Name, SourceSlot] = Field(min_length=1)
    """The sources, under names of your choice that other blocks refer to."""
    tuning: Tuning = Tuning()

    @abstractmethod
    def needs(self) -> list[DataRequest]:
        """Return everything that the study reads."""

    @abstractmethod
    def plugins(self) -> list[Plugin]:
        """Return every plugin that the study uses."""

    def own_files(self) -> dict[str, Path]:
        """Return the files that no source reads, by the setting that names them."""
        return {}

    def check_data_name(self, place: str, name: str) -> None:
        """Refuse a block whose ``data`` is not one of the study's sources."""
        if name not in self.data:
            cause = f"'{name}' is not under `data`" if name else "missing"
            raise ValueError(f"{place}.data: {cause}. Use one of: {', '.join(self.data)}")
