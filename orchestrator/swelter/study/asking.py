"""Other requests than a study's own, put to its sources."""

from collections.abc import Iterable

from pydantic import InstanceOf

from swelter.data.request import DataRequest
from swelter.extension import Plugin
from swelter.study.base import Study


class Asking(Study):
    """Stands for a study where only what it reads counts, as in downloading its latest days."""

    asked: tuple[InstanceOf[DataRequest], ...]

    @classmethod
    def of(cls, study: Study, needs: Iterable[DataRequest]) -> "Asking":
        """Return a study's sources with some needs."""
        return cls(name=study.name, kind=study.kind, data=study.data, asked=tuple(needs))

    def needs(self) -> list[DataRequest]:
        """Return what is asked."""
        return list(self.asked)

    def plugins(self) -> list[Plugin]:
        """Return the sources that are asked."""
        return [self.data[need.data] for need in self.asked]
