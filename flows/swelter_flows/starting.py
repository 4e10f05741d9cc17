"""Writing a first study file."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from swelter.errors import StudyError
from swelter.study.document import parse
from swelter.study.load import KINDS, parse_study

REGION_DEGREES = 6


def init(
    path: str | Path = "study.yaml",
    *,
    kind: str = "attribution",
    name: str = "vienna",
    lat: float = 48.21,
    lon: float = 16.37,
) -> Path:
    """Write a commented study of a place that needs no account, and return its path."""
    path = Path(path)
    if kind not in KINDS:
        raise StudyError(f"'{kind}' is not a kind of study. Use one of: {', '.join(KINDS)}.")
    template = Template((files("swelter_flows") / "templates" / f"{kind}.yaml").read_text("utf-8"))
    half = REGION_DEGREES / 2
    edges = {"south": lat - half, "north": lat + half, "west": lon - half, "east": lon + half}
    numbers = {key: round(value, 4) for key, value in (edges | {"lat": lat, "lon": lon}).items()}
    text = template.substitute(numbers, name=json.dumps(name, ensure_ascii=False))
    parse_study(parse(text, str(path)), str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StudyError(f"{path}: {error.strerror}. Name another file.") from None
    return path
