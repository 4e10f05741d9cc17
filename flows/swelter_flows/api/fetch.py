"""Downloading what a study reads."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich.filesize import decimal

from swelter.data.request import Request
from swelter.extension.source import Download, Source
from swelter.study.base import Study
from swelter.study.load import load_studies
from swelter.study.overlay import Overrides

log = logging.getLogger(__name__)


def fetch(
    study_path: str | Path, overrides: Overrides = (), *, dry_run: bool = False
) -> list[Download]:
    """Download what every variant of a study needs, and whatever is new or was preliminary.

    Parameters
    ----------
    study_path
        The study file.
    overrides
        Changes to it, as for ``--set``.
    dry_run
        Only work out the sizes. That needs neither a network nor an account.

    Returns
    -------
    list of Download
        What was downloaded, or would be.
    """
    studies = load_studies(study_path, overrides).values()
    if dry_run:
        return pending_downloads(studies, refresh=True)
    return fetch_studies(studies, refresh=True)


def pending_downloads(studies: Iterable[Study], refresh: bool = False) -> list[Download]:
    """Return what some studies still have to download, without using the network."""
    return [
        download
        for source, requests in _requests_by_source(studies)
        for download in source.downloads(requests, refresh)
    ]


def fetch_studies(studies: Iterable[Study], refresh: bool = False) -> list[Download]:
    """State the size of what some studies lack, and then download it.

    Without ``refresh``, a provider is asked only if it should have something new by now, and
    data that merely lack their latest days serve with a warning when it cannot be reached.
    """
    downloads = []
    for source, requests in _requests_by_source(studies):
        if own := source.downloads(requests, refresh):
            downloads += own
            continue
        # A `path` that matches nothing is refused here, before hours of downloading; and a
        # source that cannot size its download fetches it here.
        for request in requests:
            source.files(request)
    for download in downloads:
        log.info("To download from %s", download)
    if len(downloads) > 1:
        log.info("%s", total(downloads))
    # The smallest go first, so that a long queue does not hide another provider's refusal.
    for download in sorted(downloads, key=lambda each: each.size):
        download.run()
    return downloads


def total(downloads: Iterable[Download]) -> str:
    """Return the size of some downloads as a sentence."""
    return f"In all, about {decimal(sum(download.size for download in downloads))}."


def _requests_by_source(studies: Iterable[Study]) -> list[tuple[Source, list[Request]]]:
    """Gather the requests put to equal sources, under whatever name and in whichever variant."""
    sources: dict[str, Source] = {}
    requests: dict[str, list[Request]] = defaultdict(list)
    for study in studies:
        for need in study.needs():
            key = study.data[need.data].model_dump_json()
            sources[key] = study.data[need.data]
            requests[key].append(need.request)
    return [(source, list(dict.fromkeys(requests[key]))) for key, source in sources.items()]
