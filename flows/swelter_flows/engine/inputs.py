"""The files that a run reads, and noticing one that changes while it is read."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from swelter.data.request import DataRequest
from swelter.errors import DataError
from swelter.extension import Plugin, Source
from swelter.provenance import file_stamp, input_digest
from swelter.study.base import Study
from swelter.study.saved import outside_files
from swelter.util.files import expand
from swelter_flows.engine.stages import Call, Reading, parts_of


class InputFiles:
    """Each file's digest as the run first saw it, under which results are cached and credited."""

    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}
        self._stamps: dict[Path, Any] = {}
        self._readings: dict[tuple[str, DataRequest], Reading] = {}
        self._plugin_files = functools.cache(outside_files)

    def digest(self, path: Path) -> str:
        """Return the digest of an input file."""
        if path not in self.digests:
            self._note(path)  # first, so that no change slips between
            self.digests[path] = input_digest(path)
        return self.digests[path]

    def reading(self, study: Study, need: DataRequest) -> Reading:
        """Return a stage's argument for reading a need, after downloading its files if need be."""
        source = study.data[need.data]
        if (key := (repr(source), need)) not in self._readings:
            for pattern in _patterns_of(source):
                self._note(pattern)
            self._readings[key] = Reading.of(study, need, self.digest)
        return self._readings[key]

    def watch(self, call: Call) -> None:
        """Note the state of the files that a call reads. This comes before its key is made."""
        for path, is_data in self._files_of(call, readings=False):  # `reading` has noted those
            if is_data and path.is_file():
                self.digest(path)
            else:
                self._note(path)

    def refuse_changed(self, call: Call) -> None:
        """Refuse what a call has made, if a file that it reads is not as the run first saw it."""
        for path in {path for path, _ in self._files_of(call)}:
            if _stamp(path) != self._stamps[path]:
                raise DataError(
                    f"{path} changed during the run, so nothing that was made from it is kept.",
                    "Run the same command again once nothing writes to it.",
                )

    def _note(self, path: Path) -> None:
        if path not in self._stamps:
            self._stamps[path] = _stamp(path)

    def _files_of(self, call: Call, *, readings: bool = True) -> Iterator[tuple[Path, bool]]:
        """Yield what a call's arguments name, and whether `digests` should list it as data."""
        for part in parts_of([call.args, call.kwargs]):
            if isinstance(part, Reading) and readings:
                yield from ((path, False) for path in (*part.files, *_patterns_of(part.source)))
            elif isinstance(part, Path) and not part.is_dir():
                yield part, True
            elif isinstance(part, Plugin):  # a worker may import it only after it was edited
                yield from ((path, False) for path in self._plugin_files(type(part)))
                options = () if isinstance(part, Source) else parts_of(part)
                yield from ((p, False) for p in options if isinstance(p, Path) and p.is_dir())


def _stamp(path: Path) -> Any:
    """Return what tells whether a file has been written to, or which files a glob matches."""
    with suppress(OSError):
        return file_stamp(path)
    with suppress(OSError, DataError):
        return expand([path])
    return None


def _patterns_of(source: Source) -> list[Path]:
    paths = getattr(source, "path", None)
    return [path for path in paths if not path.exists()] if isinstance(paths, tuple) else []
