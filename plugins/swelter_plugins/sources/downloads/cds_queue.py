"""Keeping a few jobs in the Climate Data Store's queue, and picking them up after a restart."""

import logging
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from pydantic import BaseModel

from swelter.data.downloads import clock
from swelter.data.downloads.order import DAY, DownloadOrder
from swelter.data.downloads.route import Deliveries, Route, discarding
from swelter.util.files import atomically
from swelter_plugins.sources.downloads.cds_client import (
    CdsClient,
    FailedError,
    GoneError,
    QueueFullError,
    TooLargeError,
    UnpublishedError,
)

log = logging.getLogger(__name__)

LONGEST_POLL_SECONDS = 120
PAUSE_AFTER_REJECTION_SECONDS = 20 * 60
REJECTED_SECONDS = 2 * 86400  # for so long, no job is taken; spells of many hours are usual
RESUBMISSIONS = {TooLargeError: 0, GoneError: 2, FailedError: 2}


class JobRoute(Route):
    """What the queue needs of a route: how an order becomes jobs, and their replies data."""

    @abstractmethod
    def dataset(self, variable: str) -> tuple[str, dict[str, Any]]:
        """Return the dataset that holds a variable, and the keys that only its form has."""

    @abstractmethod
    def forms(self, order: DownloadOrder) -> tuple[str, list[dict[str, Any]]]:
        """Return the dataset and the requests that make up an order."""

    @abstractmethod
    def decode(self, order: DownloadOrder, replies: Sequence[Path]) -> xr.Dataset:
        """Return the data in an order's replies. Only the order knows which statistic they are."""


class Submission(BaseModel):
    """The ids of the jobs that were queued for an order's forms."""

    order: DownloadOrder
    jobs: list[str] = []


class CdsQueue:
    """Works through a route's orders. The ids of queued jobs are kept on disk.

    Parameters
    ----------
    at_once
        How many jobs to keep queued for each dataset.
    """

    def __init__(
        self, route: JobRoute, client: CdsClient, orders: Sequence[DownloadOrder], at_once: int
    ) -> None:
        self.route = route
        self.client = client
        self.at_once = at_once
        self.waiting = deque(orders)
        self.queued: list[Submission] = []
        self.setbacks: Counter[DownloadOrder] = Counter()
        self.paused_until: dict[str, float] = {}
        self.delivered_at = clock.now()
        for path in sorted((route.folder / "jobs").glob("[!.]*.json")):
            self._adopt(Submission.model_validate_json(path.read_bytes()))

    def __iter__(self) -> Deliveries:
        wait, explained = 1.0, False
        while self.waiting or self.queued:
            self._fill_queue()
            idle = True
            for submission in list(self.queued):
                try:
                    for delivery in self._advance(submission):
                        yield delivery
                        idle, self.delivered_at = False, clock.now()
                        self.paused_until.pop(self._dataset(submission.order), None)
                except QueueFullError as rejection:
                    self._pause(submission, rejection)
                except (TooLargeError, GoneError, FailedError) as setback:
                    self._resubmit(submission, setback)
                    idle = False
            if idle:
                if wait == LONGEST_POLL_SECONDS and not explained:
                    explained = True
                    log.info(
                        "Waiting in the Climate Data Store's queue, where a job takes hours. You "
                        "may stop: the same command picks the jobs up again."
                    )
                clock.sleep(wait)
            wait = min(2 * wait, LONGEST_POLL_SECONDS) if idle else 1.0

    def _fill_queue(self) -> None:
        queued = Counter(self._dataset(submission.order) for submission in self.queued)
        for order in list(self.waiting):
            dataset = self._dataset(order)
            if queued[dataset] < self.at_once and clock.now() >= self.paused_until.get(dataset, 0):
                self.waiting.remove(order)
                self.queued.append(Submission(order=order))
                queued[dataset] += 1

    def _advance(self, submission: Submission) -> Deliveries:
        """Submit an order's jobs that are not yet queued, and yield it if all are done."""
        order, folder = submission.order, self.route.scratch(submission.order)
        dataset, forms = self.route.forms(order)
        replies = []
        for number, form in enumerate(forms):
            reply = folder / f"reply-{number}.nc"
            try:
                if number == len(submission.jobs):
                    submission.jobs.append(self.client.submit(dataset, form))
                    with atomically(self._path(submission)) as path:
                        path.write_text(submission.model_dump_json())
                if not (
                    reply.exists() or self.client.collect(dataset, submission.jobs[number], reply)
                ):
                    return
            except UnpublishedError:
                break
            replies.append(reply)
        # The ids are dropped first: if the replies prove unusable, the next try must ask afresh.
        self._close(submission)
        with discarding(folder):
            yield order, self.route.decode(order, replies) if replies else None

    def _pause(self, submission: Submission, rejection: QueueFullError) -> None:
        """Offer a dataset no further job until one of its jobs is done, or a while has passed."""
        self._close(submission)
        if not self.queued and clock.now() - self.delivered_at > REJECTED_SECONDS:
            raise rejection
        self.paused_until[self._dataset(submission.order)] = (
            clock.now() + PAUSE_AFTER_REJECTION_SECONDS
        )
        self.waiting.appendleft(submission.order)

    def _resubmit(
        self, submission: Submission, setback: TooLargeError | GoneError | FailedError
    ) -> None:
        order = submission.order
        self._close(submission)
        self.setbacks[order] += 1
        again = order.halves() if isinstance(setback, TooLargeError) else [order]
        if again == [order] and self.setbacks[order] > RESUBMISSIONS[type(setback)]:
            raise setback
        self.waiting.extendleft(reversed(again))

    def _dataset(self, order: DownloadOrder) -> str:
        return self.route.dataset(order.variables[0])[0]

    def _adopt(self, submission: Submission) -> None:
        """Take over an earlier process's job if it is for all or part of an order of ours."""
        part = submission.order
        for order in self.waiting:
            if order.parts == part.parts and order.first <= part.first <= part.last <= order.last:
                self.waiting.remove(order)
                rest = ((part.last + DAY, order.last), (order.first, part.first - DAY))
                self.waiting.extendleft(order.during(*span) for span in rest if span[0] <= span[1])
                self.queued.append(submission)
                return

    def _close(self, submission: Submission) -> None:
        self.queued.remove(submission)
        self._path(submission).unlink(missing_ok=True)

    def _path(self, submission: Submission) -> Path:
        return self.route.folder / "jobs" / f"{submission.order.tag}.json"
