"""Writing a results folder. It replaces only what the same command wrote before."""

import filecmp
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swelter.errors import StudyError, SwelterError
from swelter.registry.runs import PROVENANCE
from swelter.study.document import read_document
from swelter.tables import Schemas, check_table, read_table
from swelter.util.files import atomically, digest, home

LISTING = ".swelter-{command}.json"
RUNS = ".swelter-runs"
"""Lists the registry's runs that the results in a folder come from."""


def check_folder(out: Path, command: str = "run", *, study: str | None = None) -> None:
    """Refuse a folder that holds a user's files, another command's, or another study's."""
    listing = out / LISTING.format(command=command)
    try:
        existing = next((folder for folder in (out, *out.parents) if folder.exists()), out)
        if not existing.is_dir():
            raise NotADirectoryError(0, f"{existing} is a file")
        foreign = out.is_dir() and any(out.iterdir()) and not listing.exists()
    except OSError as error:
        raise StudyError(f"{out}: {error.strerror}.", "Name another folder with --out.") from None
    if foreign:
        raise StudyError(
            f"{out} holds files that `swelter {command}` did not write, and could overwrite.",
            "Name a new or empty folder with --out.",
        )
    if study and (other := _study_in(out)) not in (None, study):
        raise StudyError(
            f"{out} holds the results of the study '{other}', which those of '{study}' would "
            "replace.",
            "Name another folder with --out, or delete that one.",
        )


def publish(
    sources: Iterable[Path], out: Path, command: str = "run", schemas: Schemas | None = None
) -> None:
    """Copy files and folders into ``out``, and remove what only an earlier run wrote there.

    If a table does not fit its schema, the earlier results stay as they are.
    """
    files = {
        file.relative_to(source.parent).as_posix(): file
        for source in sources
        for file in (sorted(source.rglob("*")) if source.is_dir() else [source])
        if file.is_file()
    }
    out.mkdir(parents=True, exist_ok=True)
    listing = out / LISTING.format(command=command)
    earlier = json.loads(listing.read_text() or "[]") if listing.exists() else []
    listing.touch()
    for leftover in list(out.rglob(".partial-*")):  # of a run that was killed here
        leftover.unlink()
    # What is right already stays, as another run of the same study may be about to read it.
    kept = {name for name in earlier if name in files and _same(files[name], out / name)}
    for name in sorted(files.keys() - kept):
        if schemas and name.endswith(".csv") and "/" not in name:
            check_table(name.removesuffix(".csv"), read_table(files[name]), schemas)
    # The rest of the earlier run goes first, so that an interruption cannot leave a mixture of two.
    for name in set(earlier) - kept:
        if (out / name).parent.resolve().is_relative_to(out.resolve()):
            (out / name).unlink(missing_ok=True)
    with atomically(listing) as temporary:
        temporary.write_text(json.dumps(list(files)))
    for name in files.keys() - kept:
        with atomically(out / name) as temporary:
            shutil.copyfile(files[name], temporary)


@contextmanager
def published_in(out: Path, command: str, schemas: Schemas | None = None) -> Iterator[Path]:
    """Yield a scratch folder, whose files replace those of an earlier result in ``out``."""
    check_folder(out, command)
    with tempfile.TemporaryDirectory() as draft:
        yield Path(draft)
        publish(sorted(Path(draft).iterdir()), out, command, schemas)


def note_runs(out: Path, run_ids: Iterable[str]) -> None:
    """Say in a results folder which runs it comes from, and in the home where the folder is."""
    with atomically(out / RUNS) as temporary:
        temporary.write_text("\n".join(sorted(run_ids)))
    with atomically(_note_on(out.parent, "results")) as temporary:
        temporary.write_text(str(out.parent), encoding="utf-8")


def results_folders() -> dict[str, Path]:
    """Return the results folders that can be found, by the id of each run that they come from.

    They are sought wherever one was written, so that a renamed one counts. One that lists no runs,
    as those of the first release, goes by the digest of its provenance.
    """
    notes = (home() / "outputs" / "results").glob("[!.]*")
    places = {Path(note.read_text(encoding="utf-8")) for note in notes}
    places |= {Path("results").absolute(), home().parent / "results"}
    folders: dict[str, Path] = {}
    for path in (path for place in sorted(places) for path in place.glob(f"*/{PROVENANCE}")):
        with suppress(OSError):  # somebody else's, in a shared folder
            listing = path.with_name(RUNS)
            keys = listing.read_text().split() if listing.exists() else [digest(path)[:16]]
            folders |= dict.fromkeys(keys, path.parent)
    return folders


def check_prediction_file(path: Path) -> None:
    """Refuse to write over a file, unless it is an earlier prediction just as it was written."""
    note = _note_on(path, "predictions")
    is_taken = path.is_file() and path.stat().st_size
    if is_taken and not (note.exists() and note.read_text() == digest(path)):
        raise StudyError(
            f"{path} is there already, and is not a prediction as swelter wrote it.",
            "Name another file with --out, or delete that one.",
        )


def write_prediction_file(path: Path, text: str) -> None:
    """Write a prediction, and note that a later one may replace it."""
    check_prediction_file(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")  # in place, as it may be a pipe
    except OSError as error:
        raise StudyError(f"{path}: {error.strerror}.", "Name another file with --out.") from None
    # A home that is only read is no reason to fail.
    with suppress(OSError), atomically(_note_on(path, "predictions")) as temporary:
        temporary.write_text(hashlib.sha256(text.encode()).hexdigest())


def _note_on(path: Path, topic: str) -> Path:
    return home() / "outputs" / topic / hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]


def _study_in(out: Path) -> str | None:
    try:
        return read_document(out / "study.yaml").get("name")
    except SwelterError:
        return None


def _same(file: Path, published: Path) -> bool:
    return published.is_file() and filecmp.cmp(file, published, shallow=False)
