"""How long to keep trying a provider that is busy or out of reach."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from swelter.data.downloads import clock
from swelter.errors import DownloadError

# The seconds of waiting after which a request is given up.
BRIEFLY = 6  # the machine seems to be offline, or the data can be done without
BEFORE_FIRST_ANSWER = 15 * 60  # the address may be wrong
AFTER_FIRST_ANSWER = 12 * 3600  # an outage, in a fetch that nobody may be watching

LONGEST_BACKOFF_SECONDS = 300
LONGEST_WAIT_SECONDS = 3600
"""The longest single pause that a provider may ask for. A longer one is left to the user."""

RESUMES = "What has arrived is kept, and the next try goes on from there."

_hurried = ContextVar("hurried", default=False)
_answered: ContextVar[set[str]] = ContextVar("answered")

Item = TypeVar("Item")
Result = TypeVar("Result")


class UnreachableError(DownloadError):
    """No answer came from a provider."""


class Backoff:
    """The pauses between the tries of one request, which double up to five minutes."""

    def __init__(self) -> None:
        self.tries = 0
        self.waited = 0.0

    def wait(
        self, reason: str, patience: float = BEFORE_FIRST_ANSWER, asked: float | None = None
    ) -> bool:
        """Pause before another try, or return False if it is time to give up.

        Parameters
        ----------
        reason
            What went wrong, for the log.
        patience
            The seconds of waiting after which to give up.
        asked
            The seconds that the provider asked to be left alone, if it did.
        """
        if asked and asked > LONGEST_WAIT_SECONDS:
            raise DownloadError(
                f"The provider asks for a pause of {asked / 3600:.1f} hours or more.",
                f"Try again after that. {RESUMES}",
            )
        self.tries += 1
        seconds = asked or min(2.0**self.tries, LONGEST_BACKOFF_SECONDS)
        if self.waited >= patience or (_hurried.get() and self.waited + seconds > BRIEFLY):
            return False
        clock.pause(seconds, f"{reason}. If you stop, the same command goes on from here.")
        self.waited += seconds
        return True


@contextmanager
def hurried() -> Iterator[None]:
    """Give up every request within seconds."""
    token = _hurried.set(True)
    try:
        yield
    finally:
        _hurried.reset(token)


@contextmanager
def one_fetch() -> Iterator[None]:
    """Let several sessions share which hosts have answered: then the machine is not offline."""
    token = _answered.set(set())
    try:
        yield
    finally:
        _answered.reset(token)


def run_in_turn(transfers: Iterable[Callable[[], None]]) -> None:
    """Run some downloads, and conclude that the machine is offline only if no provider answers.

    A provider that is out of reach before any has answered gets another, patient try at the end.
    """
    postponed = []
    with one_fetch():
        for transfer in transfers:
            try:
                transfer()
            except UnreachableError as error:
                if hosts_that_answered():
                    raise
                postponed.append((transfer, error))
        for transfer, first_error in postponed:
            if not hosts_that_answered():
                raise first_error
            transfer()


def hosts_that_answered() -> set[str]:
    """Return the set that a new session should consult and add to."""
    return _answered.get(set())


def in_parallel(
    transfer: Callable[[Item], Result], items: Iterable[Item], at_once: int
) -> list[Result]:
    """Return the result of a transfer for each item, with several under way at once.

    A failed transfer is repeated alone in the calling thread, and only there is it waited for:
    a busy provider then gets one request at a time, and Ctrl-C need not wait for the threads.
    """
    left, results = deque(items), []
    while left:
        try:
            with ThreadPoolExecutor(at_once, initializer=_hurried.set, initargs=(True,)) as pool:
                for result in pool.map(transfer, list(left)):
                    results.append(result)
                    left.popleft()
            continue
        except DownloadError:
            pass
        results.append(transfer(left.popleft()))
    return results
