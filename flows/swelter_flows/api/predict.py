"""Predicting with a registered model."""

from __future__ import annotations

import dataclasses
import logging
from datetime import date
from typing import Any

import pandas as pd

from swelter.climate.calendar import as_day
from swelter.data.request import DataRequest
from swelter.errors import DataError, StudyError
from swelter.kinds import kind_named
from swelter.model import Model
from swelter.registry.reading import describe_source
from swelter.registry.tags import IMPORTED
from swelter.study.new_data import DataOverride, InMemory, with_data
from swelter.util.reductions import numpy_reductions
from swelter.versions import Version
from swelter_flows.api.fetch import fetch_requests
from swelter_flows.api.models import load_version, version_of
from swelter_flows.api.screening import OWN_SOURCES, InputCheck, refuse_senders_downloads

log = logging.getLogger(__name__)


class RegisteredModel(Model):
    """A model from the registry, which checks new data before it answers.

    Any other attribute is that of the `fitted` model.
    """

    def __init__(self, fitted: Any, version: Version) -> None:
        self.fitted, self.version = fitted, version

    def __getattr__(self, name: str) -> Any:
        if name == "fitted":  # it is not set yet while a copy is made
            raise AttributeError(name)
        return getattr(self.fitted, name)

    def __repr__(self) -> str:
        return f"<Model {self.version.reference}>"

    @property
    def name(self) -> str:
        """The registered name."""
        return str(self.fitted.name)

    def requests(self, start: date | None, end: date | None, **options: Any) -> list[DataRequest]:
        """Return what predicting some days reads."""
        return list(self.fitted.requests(start, end, **options))

    @numpy_reductions()
    def predict(
        self,
        data: DataOverride = None,
        start: date | str | None = None,
        end: date | str | None = None,
        *,
        trust_data: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Answer as `swelter.model.Model.predict` does, after checking the data that it reads."""
        needs = self.requests(as_day(start), as_day(end), **options)
        study = with_data(self.study, data, self.variant)
        refuse_senders_downloads(self.version, self.study, study, needs)
        if not trust_data:
            InputCheck().check(self.version, self.study, study, needs)
        table: pd.DataFrame = self.fitted.predict(data, start, end, **options)
        return table


def load_model(reference: str) -> RegisteredModel:
    """Return the model that ``NAME`` (its champion), ``NAME@ALIAS`` or ``NAME/3`` stands for.

    It is rebuilt from its data by the installed swelter: a `swelter.model.Model`. Its ``predict``
    refuses data far beyond those that it was trained on, unless it is given ``trust_data=True``.
    """
    version = version_of(reference)
    return RegisteredModel(load_version(version), version)


@numpy_reductions()
def predict(
    model: str,
    start: date | str | None = None,
    end: date | str | None = None,
    *,
    data: DataOverride = None,
    trust_data: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Return a registered model's answer for new days. The manual gives each kind's columns.

    Without ``end``, downloaded data are brought up to date first. Days that are left out are
    logged, with why.

    Parameters
    ----------
    model
        ``NAME`` for the champion, ``NAME@ALIAS`` or ``NAME/VERSION``.
    start, end
        The first and the last day; of a forecast, the days of issue. Without ``start``, the
        latest that the data allow.
    data
        A study file whose ``data`` to read; or, by the names under ``data``, Datasets or paths.
        By default, where the model's training data came from.
    trust_data
        Answer even from data that are far beyond the limits of the training data.
    **options
        What only some kinds of model take, such as the ``value`` whose rarity is asked.
    """
    first, last = as_day(start), as_day(end)
    if first and last and first > last:
        raise StudyError(f"the start, {first}, is after the end, {last}.", "Exchange them.")
    version = version_of(model)
    loaded = load_version(version)
    kind = kind_named(loaded.study.kind)
    if unknown := [name for name in options if name not in kind.predict_options]:
        raise StudyError(f"{model} takes no {unknown[0]}.", "Leave it out.")
    trained, refresh = loaded.study, last is None
    study = with_data(loaded.study, data, loaded.variant)
    loaded = dataclasses.replace(loaded, study=study)
    asked = loaded.requests(first, last, **options)
    needs = [need for need in asked if not isinstance(study.data[need.data], InMemory)]
    refuse_senders_downloads(version, trained, study, needs, refresh=refresh)
    if IMPORTED not in version.tags:  # else loading it has said so
        for name in dict.fromkeys(need.data for need in needs):
            if study.data[name] is trained.data[name]:
                log.info("Reading %s", describe_source(name, study.data[name]))
    try:
        fetch_requests(study.source_requests(needs), refresh, outside_optional=True)
    except DataError as error:
        if data is not None:
            raise
        raise DataError(
            f"{model} was trained on data that are not here. {error.cause}", OWN_SOURCES
        ) from None
    if not trust_data:
        InputCheck().check(version, trained, study, asked)
    table = kind.predict(loaded, first, last, **options)
    table.attrs["kind"] = kind.name
    return table
