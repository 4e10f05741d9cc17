"""Keeping a few jobs in the Climate Data Store's queue, and picking them up after a restart."""

import logging
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from swelter.data.downloads import clock
from swelter.data.downloads.order import DAY, Order
from swelter.data.downloads.route import Deliveries, discarding
from swelter.errors import DownloadError
from swelter.util.files import atomically
from swelter_plugins.sources.downloads.cds_client import (
    CdsClient,
    FailedError,
    GoneError,
    QueueFullError,
    TooLargeError,
    UnpublishedError,
)

if TYPE_CHECKING:
    from swelter_plugins.sources.downloads.cds import CdsRoute

log = logging.getLogger(__name__)

JOBS_AT_ONCE = 8
LONGEST_POLL_SECONDS = 120
MAX_RESUBMISSIONS = 30  # of one order: about an hour of a queue that stays full


class Ticket(BaseModel):
    """The ids of the jobs that were queued for an order's forms."""

    order: Order
    jobs: list[str] = []


class CdsQueue:
    """Works through a route's orders. A ticket on disk stands for each one that is queued."""

    def __init__(self, route: "CdsRoute", client: CdsClient, orders: Sequence[Order]) -> None:
        self.route = route
        self.client = client
        self.waiting = deque(orders)
        self.queued: list[Ticket] = []
        self.room = JOBS_AT_ONCE
        self.setbacks: Counter[Order] = Counter()
        for path in sorted((route.folder / "jobs").glob("[!.]*.json")):
            self._adopt(Ticket.model_validate_json(path.read_bytes()))

    def __iter__(self) -> Deliveries:
        wait = 1.0
        while self.waiting or self.queued:
            while self.waiting and len(self.queued) < self.room:
                self.queued.append(Ticket(order=self.waiting.popleft()))
            idle = True
            for ticket in list(self.queued):
                try:
                    for delivery in self._advance(ticket):
                        yield delivery
                        idle = False
                except (TooLargeError, QueueFullError, GoneError) as setback:
                    self._requeue(ticket, setback)
                    idle &= isinstance(setback, QueueFullError)
            if idle:
                if wait < LONGEST_POLL_SECONDS <= 2 * wait:
                    log.info(
                        "Waiting in the Climate Data Store's queue, which can take a day. You may "
                        "stop: the same command picks the jobs up again."
                    )
                clock.sleep(wait)
            wait = min(2 * wait, LONGEST_POLL_SECONDS) if idle else 1.0

    def _advance(self, ticket: Ticket) -> Deliveries:
        """Submit what a ticket lacks, and yield its order if every job is done."""
        order, folder = ticket.order, self.route.scratch(ticket.order)
        dataset, forms = self.route.forms(order)
        replies = []
        for number, form in enumerate(forms):
            reply = folder / f"reply-{number}.nc"
            try:
                if number == len(ticket.jobs):
                    ticket.jobs.append(self.client.submit(dataset, form))
                    with atomically(self._path(ticket)) as path:
                        path.write_text(ticket.model_dump_json())
                if not (reply.exists() or self.client.collect(dataset, ticket.jobs[number], reply)):
                    return
            except UnpublishedError:
                break
            except FailedError:
                self._close(ticket)
                raise
            replies.append(reply)
        # The ticket goes first: if the replies prove unusable, the next try must ask afresh.
        self._close(ticket)
        with discarding(folder):
            yield order, self.route.decode(order, replies) if replies else None

    def _requeue(self, ticket: Ticket, setback: DownloadError) -> None:
        order = ticket.order
        self._close(ticket)
        self.setbacks[order] += 1
        again = order.halves() if isinstance(setback, TooLargeError) else [order]
        patience = {TooLargeError: 0, GoneError: 2, QueueFullError: MAX_RESUBMISSIONS}
        if again == [order] and self.setbacks[order] > patience[type(setback)]:
            raise setback
        if isinstance(setback, QueueFullError):
            self.room = max(1, len(self.queued))
        self.waiting.extendleft(reversed(again))

    def _adopt(self, ticket: Ticket) -> None:
        """Take over an earlier process's job if it is for all or part of an order of ours."""
        part = ticket.order
        for order in self.waiting:
            if order.parts == part.parts and order.first <= part.first <= part.last <= order.last:
                self.waiting.remove(order)
                rest = ((part.last + DAY, order.last), (order.first, part.first - DAY))
                self.waiting.extendleft(order.during(*span) for span in rest if span[0] <= span[1])
                self.queued.append(ticket)
                return

    def _close(self, ticket: Ticket) -> None:
        self.queued.remove(ticket)
        self._path(ticket).unlink(missing_ok=True)

    def _path(self, ticket: Ticket) -> Path:
        return self.route.folder / "jobs" / f"{ticket.order.tag}.json"
