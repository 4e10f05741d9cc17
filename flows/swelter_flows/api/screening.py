"""Checking the data that a registered model is about to be given."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from swelter.climate.calendar import as_day
from swelter.data.reading import read_source
from swelter.data.request import DataRequest
from swelter.errors import DataError, RegistryError
from swelter.provenance import text_digest
from swelter.registry import tags
from swelter.registry.loader import stored_limits
from swelter.registry.reading import model_folder
from swelter.retraining.limits import LIMITS, TrainingRange, measure_limits, screen
from swelter.study.base import Study
from swelter.study.new_data import DataOverride, InMemory, with_data
from swelter.util.files import atomically, home
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.fetch import pending_downloads

MIN_YEARS = 5
"""Of the training years that must be at hand for a model that was stored without its limits."""
OWN_SOURCES = "Name your own sources with --data STUDY."

log = logging.getLogger(__name__)


class InputCheck:
    """Refuses new or revised data that are far beyond those that a model was trained on.

    One serves any number of models, and checks what they share once.
    """

    def __init__(self) -> None:
        self._passed: set[str] = set()

    def check(self, version: Any, trained: Study, now: Study, needs: Iterable[DataRequest]) -> None:
        """Check what some requests to today's sources give.

        Parameters
        ----------
        version
            The model's version, as from `swelter_flows.api.models.version_of`.
        trained
            The study that the model was saved with.
        now, needs
            The study whose sources are read, and what is asked of them.

        Raises
        ------
        swelter.errors.DataError
            If a variable seems to be in other units, zero or stuck.
        """
        if not (needs := list(needs)):
            return
        limits = stored_limits(model_folder(version))
        if limits is None:
            limits = _measured_since(version, trained, now, needs)
        for need in needs:
            source, asked = now.data[need.data], need.request.variables
            own = [each for each in limits if each.data == need.data and each.variable in asked]
            which = id(source) if isinstance(source, InMemory) else repr(source)
            if not own or (key := text_digest([which, repr(need), repr(own)])) in self._passed:
                continue
            screen(source, need, own)
            self._passed.add(key)


def refuse_senders_downloads(
    version: Any, trained: Study, now: Study, needs: Iterable[DataRequest], *, refresh: bool = False
) -> None:
    """Refuse to download for an imported model from the sources that its sender chose."""
    if tags.IMPORTED not in version.tags:
        return
    sources = {name for name, own in trained.data.items() if now.data.get(name) is own}
    saved = [n for n in needs if n.data in sources and not isinstance(now.data[n.data], InMemory)]
    if pending := pending_downloads(now.source_requests(saved), refresh):
        raise RegistryError(
            f"{version.name} came in a bundle, and would download from {pending[0].provider} as "
            "its sender set it to.",
            OWN_SOURCES,
        )


@numpy_reductions()
def screened_predict(
    model: Any,
    version: Any,
    data: DataOverride = None,
    start: date | str | None = None,
    end: date | str | None = None,
    *,
    trust_data: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Answer as `swelter.model.Model.predict` does, after checking the data that it reads."""
    needs = model.requests(as_day(start), as_day(end), **options)
    study = with_data(model.study, data, model.variant)
    refuse_senders_downloads(version, model.study, study, needs)
    if not trust_data:
        InputCheck().check(version, model.study, study, needs)
    return type(model).predict(model, data, start, end, **options)


def _measured_since(
    version: Any, trained: Study, now: Study, needs: list[DataRequest]
) -> list[TrainingRange]:
    """Return the limits of a model that has none, from its years as they are when first used."""
    limits: list[TrainingRange] = []
    last_day = date.fromisoformat(version.tags.get(tags.LAST_DAY, str(date.max)))
    wanted = {(need.data, name) for need in needs for name in need.request.variables}
    for need in trained.needs():
        if wanted.isdisjoint((need.data, name) for name in need.request.variables):
            continue
        key = text_digest([version.tags.get(tags.FINGERPRINT), need.data, repr(need.request)])
        memo = home() / "limits" / f"{key}.json"
        request = need.request.replace(end=min(need.request.end or date.max, last_day))
        # The files of an imported model were named by its sender, and are not read unasked.
        for study in (now,) if tags.IMPORTED in version.tags else (trained, now):
            if not memo.exists():
                _measure(study, DataRequest(need.data, request), memo)
        if memo.exists():
            limits += LIMITS.validate_json(memo.read_bytes())
        else:
            log.warning(
                "data.%s is not checked for corruption: this model was stored without the limits "
                "of its training data, and those data are not here.",
                need.data,
            )
    return limits


def _measure(study: Study, need: DataRequest, memo: Path) -> None:
    if not (source := study.data.get(need.data)):
        return
    with suppress(DataError):
        if not source.downloads([need.request]):  # the check is not worth years of downloads
            data = read_source(source, need.request, need.data)
            if data.indexes["time"].year.nunique() >= MIN_YEARS:
                with atomically(memo) as temporary:
                    temporary.write_bytes(LIMITS.dump_json(measure_limits(data, need)))
