"""Mixins that give a file source its download, for when it has no `path`."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

import xarray as xr
from pydantic import AfterValidator, model_validator

from swelter.data.downloads.cache import Cache
from swelter.data.downloads.route import Route
from swelter.data.downloads.whole import WholeFile
from swelter.data.request import Request
from swelter.data.sources import FileSource
from swelter.extension.source import Download


def _public(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("the address must start with https:// or http://")
    # A study's options are written into its results and the registry.
    if "@" in parts.netloc or parts.query:
        raise ValueError("the address may hold no login or query. Put a login in ~/.netrc")
    return url.rstrip("/")


Mirror = Annotated[str, AfterValidator(_public)]
"""Another address for a provider that needs no login. One that does must not offer this option,
or a shared study file could send a user's key elsewhere."""


class Routed(FileSource):
    """Downloads the subsets that are asked for, through a `Route`. List it before the reader."""

    only_with_path: ClassVar[tuple[str, ...]] = (
        *("variables", "missing", "zero", "timezone", "day_starts", "stamped"),
    )
    """The reader's options that a download would not heed."""

    @abstractmethod
    def route(self) -> Route:
        """Return the route to the provider."""

    @model_validator(mode="after")
    def _no_option_is_ignored(self) -> Self:
        for option in () if self.path else self.only_with_path:
            if getattr(self, option) not in (None, (), {}):
                raise ValueError(
                    f"`{option}` describes files of your own. Add `path`, or remove it"
                )
        return self

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        """Return what the cache lacks."""
        return [] if self.path else self._cache().downloads(requests, refresh)

    def files(self, request: Request) -> list[Path]:
        """Return the files that `path` names, or else those in the cache."""
        return super().files(request) if self.path else self._cache().files(request)

    def read(self, request: Request) -> xr.Dataset:
        """Read the files that `path` names, or else the cache."""
        if self.path:
            return super().read(request)  # type: ignore[safe-super]  # the reader's
        return self._cache().read(request)

    def latency(self) -> int:
        """Return the provider's delay, or none for the files that `path` names."""
        return 0 if self.path else self.route().latency()

    def _cache(self) -> Cache:
        return Cache(self.route())


class Whole(FileSource):
    """Downloads whole files, which are then read like a user's own. List it before the reader."""

    latency_days: ClassVar[int] = 0
    """The days by which the provider's values are late, as `Source.latency` counts them."""

    @abstractmethod
    def whole_files(self, request: Request) -> list[WholeFile]:
        """Return the provider's files that answer a request."""

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        """Return the files that are missing, or may have grown."""
        asking: dict[WholeFile, list[Request]] = defaultdict(list)
        for request in () if self.path else requests:
            for file in self.whole_files(request):
                asking[file].append(request)
        return [each for file in asking for each in file.downloads(asking[file], refresh)]

    def files(self, request: Request) -> list[Path]:
        """Return the files that `path` names, or else the copies in the cache."""
        if self.path:
            return super().files(request)
        return [file.local(request) for file in self.whole_files(request)]

    def latency(self) -> int:
        """Return the provider's delay, or none for the files that `path` names."""
        return 0 if self.path else self.latency_days
