"""What a source promises."""

from collections.abc import Iterator

from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.extension import Source


def promises(source: Source) -> Iterator[tuple[str, object]]:
    """Read all that the source has, and then one variable for a few days."""
    everything = Request(daily=False)
    if source.downloads([everything]):
        raise DataError(f"'{source.name}' would download.", "Check it on files: --set path=FILE.")
    whole = read_source(source, everything, source.name)
    yield "it gives variables in the vocabulary's dimensions and units", whole.data_vars
    files = source.files(everything)
    yield "the files that it names exist", all(path.exists() for path in files or ())

    name, time = str(next(iter(whole.data_vars))), whole.indexes["time"]
    days = time[len(time) // 2 :][:40]
    request = Request(daily=False, variables=(name,), start=days[0].date(), end=days[-1].date())
    part = read_source(source, request, source.name)[name]
    same = part.variable.equals(whole[name].sel(time=days).variable)
    yield "a day's values do not depend on what else is asked for", same
