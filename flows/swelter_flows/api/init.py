"""Writing a first study file."""

import json
from pathlib import Path
from string import Template

from swelter.errors import StudyError
from swelter.kinds import DEFAULT_KIND, kind_named
from swelter.study.document import parse
from swelter.study.load import load_studies

REGION_DEGREES = 6
EXAMPLE = "vienna", 48.21, 16.37


def init(
    path: str | Path = "study.yaml",
    *,
    kind: str = DEFAULT_KIND,
    name: str | None = None,
    lat: float | None = None,
    lon: float | None = None,
) -> Path:
    """Write a commented study that needs no account, and return its path.

    Parameters
    ----------
    path
        The file to write, which must not exist.
    kind
        The kind of study.
    name, lat, lon
        The place, in degrees north and east. With none of the three it is Vienna.
    """
    path = Path(path)
    if (name, lat, lon) == (None, None, None):
        name, lat, lon = EXAMPLE
    if lat is None or lon is None:
        raise StudyError("say where the place is: give both --lat and --lon, in degrees.")
    template = Template(kind_named(kind).file("template.yaml").read_text("utf-8"))
    half = REGION_DEGREES / 2
    edges = {"south": lat - half, "north": lat + half, "west": lon - half, "east": lon + half}
    numbers = {key: round(value, 4) for key, value in (edges | {"lat": lat, "lon": lon}).items()}
    text = template.substitute(numbers, name=json.dumps(name or "place", ensure_ascii=False))
    load_studies(parse(text, str(path)))  # refuses a name or a place that cannot be
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StudyError(f"{path}: {error.strerror}.", "Name another file.") from None
    return path
