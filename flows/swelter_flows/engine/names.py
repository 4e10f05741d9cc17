"""Keeping study names unique in a home, as two studies of one name would share their results."""

import json
import os
from contextlib import suppress
from pathlib import Path

from swelter.errors import StudyError, SwelterError
from swelter.study.document import read_document
from swelter.study.load import StudySource, load_studies
from swelter.util.files import atomically, home


def check_name(study: StudySource, name: str) -> None:
    """Refuse a study file if another, different one has its name in this home.

    A file that has moved takes its name along, and a copy with the same contents is the same study.
    """
    if not isinstance(study, str | os.PathLike):  # a dict is a passing change, like --set
        return
    holders = _holders(name)
    if not holders or any(holder.samefile(study) for holder in holders):
        return
    for holder in holders:
        with suppress(SwelterError):
            if load_studies(holder) == load_studies(study):
                return
    raise StudyError(
        f"{study}: the name '{name}' belongs to {holders[0]}, whose results, champions, schedule "
        "and record this study would take over.",
        "Give it another `name`. If it replaces that file, remove or rename that file.",
    )


def claim_name(study: StudySource, name: str) -> None:
    """Reserve a name for a study file, unless `check_name` refuses it or a copy already has it."""
    check_name(study, name)
    if isinstance(study, str | os.PathLike) and not _holders(name):
        with atomically(home() / "studies" / f"{name}.json") as temporary:
            temporary.write_text(
                json.dumps({"study": str(Path(study).resolve()), "home": str(home())})
            )


def _holders(name: str) -> list[Path]:
    """Return the file that reserved a name and still uses it; in a moved home, its copy too."""
    for notes in ("studies", "schedules"):  # a home of the first release has only the second
        with suppress(OSError, ValueError, KeyError):
            note = json.loads((home() / notes / f"{name}.json").read_bytes())
            beside = home() / os.path.relpath(note["study"], note.get("home", home()))
            files = dict.fromkeys([beside.resolve(), Path(note["study"])])
            return [path for path in files if path.is_file() and _still_has(path, name)]
    return []


def _still_has(path: Path, name: str) -> bool:
    try:
        return read_document(path).get("name") == name
    except SwelterError:  # it is being edited
        return True
