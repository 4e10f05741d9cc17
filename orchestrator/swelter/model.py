"""What the saved model of every kind of study can do."""

from abc import ABC, abstractmethod
from datetime import date

import pandas as pd

from swelter.data.request import DataRequest
from swelter.study.base import Study
from swelter.study.new_data import DataOverride


class Model(ABC):
    """Everything that was fitted for one place and variant. A subclass is a frozen dataclass."""

    study: Study
    variant: str

    @property
    @abstractmethod
    def name(self) -> str:
        """The registered name, which begins with ``<study>.<place>.<variant>``."""

    @abstractmethod
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> pd.DataFrame:
        """Answer from raw data.

        Parameters
        ----------
        data
            A study file whose ``data`` to read; or, by the names under ``data``, Datasets,
            DataFrames or paths. What is not given is read from where the model was trained on.
        start, end
            The first and the last day.
        """

    @abstractmethod
    def requests(self, start: date | None, end: date | None) -> list[DataRequest]:
        """Return what predicting some days reads, so that no more than that is downloaded."""
