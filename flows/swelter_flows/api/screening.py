"""Checking the data that a registered model is about to be given."""

import logging
from collections.abc import Iterable

import xarray as xr
from cachetools import LRUCache
from dask.base import tokenize

from swelter.data.request import DataRequest
from swelter.errors import DataError, RegistryError
from swelter.extension import Source
from swelter.registry import tags
from swelter.registry.loader import stored_limits
from swelter.registry.reading import model_folder
from swelter.retraining.input_check import check_limits, limits_for, read_if_possible
from swelter.retraining.limits import TrainingRange
from swelter.study.base import Study
from swelter.study.new_data import InMemory
from swelter.versions import Version
from swelter_flows.api.fetch import pending_downloads

KEPT_READINGS = 4
OWN_SOURCES = "Name your own sources with --data STUDY."

log = logging.getLogger(__name__)


class InputCheck:
    """Refuses new or revised data that are far beyond those that a model was trained on.

    One serves any number of models. It reads a table of many stations once, and checks what the
    models share once. With ``whole``, the data must also reach as far as the training data did.
    """

    def __init__(self, *, whole: bool = False) -> None:
        self._whole = whole
        self._read: LRUCache[str, xr.Dataset | None] = LRUCache(KEPT_READINGS)
        self._verdicts: dict[tuple[str, str], DataError | None] = {}

    def check(
        self, version: Version, trained: Study, now: Study, needs: Iterable[DataRequest]
    ) -> None:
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
            If a variable seems to be in other units, zero, stuck or cut short.
        """
        if not (needs := list(needs)):
            return
        limits = stored_limits(model_folder(version))
        if limits is None:
            log.warning(
                "The data are not checked for corruption: %s was stored without the limits of its "
                "training data. `swelter run` makes a version that has them.",
                version.reference,
            )
            return
        for need in needs:
            if ranges := limits_for(need, limits, trained.sites_read(need, version.place)):
                self._check(
                    now.data[need.data], need, ranges, now.season_months() if self._whole else ()
                )

    def _check(
        self,
        source: Source,
        need: DataRequest,
        ranges: list[TrainingRange],
        season: tuple[int, ...],
    ) -> None:
        reading = repr((id(source) if isinstance(source, InMemory) else source, need))
        if (key := (reading, tokenize(ranges, season))) not in self._verdicts:
            if reading not in self._read:
                self._read[reading] = read_if_possible(source, need)
            try:
                if (data := self._read[reading]) is not None:
                    check_limits(data, need, ranges, season)
                self._verdicts[key] = None
            except DataError as error:
                self._verdicts[key] = error
        if refusal := self._verdicts[key]:
            raise refusal


def refuse_senders_downloads(
    version: Version,
    trained: Study,
    now: Study,
    needs: Iterable[DataRequest],
    *,
    refresh: bool = False,
) -> None:
    """Refuse to download for an imported model from the sources that its sender chose."""
    if tags.IMPORTED not in version.tags:
        return
    sources = {name for name, source in trained.data.items() if now.data.get(name) is source}
    saved = [n for n in needs if n.data in sources and not isinstance(now.data[n.data], InMemory)]
    if pending := pending_downloads(now.source_requests(saved), refresh):
        raise RegistryError(
            f"{version.name} came in a bundle, and would download from {pending[0].provider} as "
            "its sender set it to.",
            OWN_SOURCES,
        )
