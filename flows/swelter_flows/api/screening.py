"""Checking the data that a registered model is about to be given."""

import logging
from collections.abc import Iterable

from swelter.data.request import DataRequest
from swelter.errors import RegistryError
from swelter.provenance import text_digest
from swelter.registry import tags
from swelter.registry.loader import stored_limits
from swelter.registry.reading import model_folder
from swelter.retraining.limits import screen
from swelter.study.base import Study
from swelter.study.new_data import InMemory
from swelter.versions import Version
from swelter_flows.api.fetch import pending_downloads

OWN_SOURCES = "Name your own sources with --data STUDY."

log = logging.getLogger(__name__)


class InputCheck:
    """Refuses new or revised data that are far beyond those that a model was trained on.

    One serves any number of models, and checks what they share once.
    """

    def __init__(self) -> None:
        self._passed: set[str] = set()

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
            If a variable seems to be in other units, zero or stuck.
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
            source, asked = now.data[need.data], need.request.variables
            ranges = [each for each in limits if each.data == need.data and each.variable in asked]
            which = id(source) if isinstance(source, InMemory) else repr(source)
            if (
                not ranges
                or (key := text_digest([which, repr(need), repr(ranges)])) in self._passed
            ):
                continue
            screen(source, need, ranges)
            self._passed.add(key)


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
