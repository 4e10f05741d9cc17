"""The files that the pages hand out. All but figures are first checked against their digests."""

import functools
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from swelter.errors import RegistryError
from swelter.registry import tags
from swelter.registry.reading import (
    artifact_folder,
    find_version,
    model_folder,
    results_folder,
    study_folder,
)
from swelter.registry.runs import SERVED_ROLES
from swelter.registry.store import existing, is_embedded
from swelter.report.page import FIGURES
from swelter.saved import MANIFEST, verify
from swelter.util.files import digest
from swelter_flows.api.models import export_model
from swelter_flows.web.versions import REPORT, ReportFiles, Version, study_named

# A stored page may be from someone else's bundle. It gets no script, no cookie and no network.
STORED_FILE_POLICY = (
    "sandbox allow-downloads; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
SHOWN_IN_BROWSER = (".html", ".png")


def own_folder(version: Version) -> Path:
    """Return the tables of a version's place and variant."""
    return _folder(results_folder, version)


def result_files(version: Version) -> dict[str, Path]:
    """Return the tables and other result files of a version and of its study, by name."""
    paths = [*_folder(study_folder, version).iterdir(), *own_folder(version).iterdir()]
    found = {path.name: path for path in paths if path.is_file()}
    return {name: found[name] for name in sorted(found.keys() - {MANIFEST, REPORT})}


def figures(version: Version) -> dict[str, Path]:
    """Return the figures that are stored with a version's report, as the report names them."""
    paths = sorted(_folder(study_folder, version).glob(f"{FIGURES}/*"))
    return {f"{FIGURES}/{path.name}": path for path in paths}


def stored_file(version: Version, name: str) -> FileResponse:
    """Return a version's report, or one of its `figures` or `result_files`."""
    if name == REPORT:
        path: Path | None = _folder(study_folder, version) / REPORT
    elif name.startswith(f"{FIGURES}/"):
        path = figures(version).get(name) or _figure_of_another_case(version, name)
    else:
        path = result_files(version).get(name)
    if not (path and path.is_file()):
        raise RegistryError(f"{version.reference} has no file {name}.", "Its page lists them.")
    return respond_with(path)


def respond_with(path: Path, name: str | None = None) -> FileResponse:
    """Return a file as a download; or, for a page or a picture, to be shown where it cannot act."""
    return FileResponse(
        path,
        headers={"Content-Security-Policy": STORED_FILE_POLICY, "Cache-Control": "no-cache"},
        filename=name or path.name,
        content_disposition_type="inline" if path.suffix in SHOWN_IN_BROWSER else "attachment",
    )


def download(reference: str, scratch: Path) -> FileResponse:
    """Return a served version as its bundle, a member as a zip file, or a file of SHAP values."""
    version = find_version(reference)
    name, role = f"{version.name}.v{version.version}", version.tags.get(tags.ROLE)
    if role not in (*SERVED_ROLES, "member"):
        path = _single_file(version)
        return respond_with(path, name + path.suffix)
    packed = tempfile.TemporaryDirectory(dir=scratch)
    path = Path(packed.name, "packed.zip")
    if role in SERVED_ROLES:
        export_model(reference, path)
    else:
        verify(folder := model_folder(version, existing()))
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, Path(name, file.relative_to(folder)))
    response = respond_with(path, f"{name}.zip")
    response.background = BackgroundTask(packed.cleanup)
    return response


def _single_file(version: Any) -> Path:
    if tags.DIGEST not in version.tags:  # it is among its run's results, under their manifest
        root = existing().get_run(version.run_id).info.artifact_uri
        return results_folder(version, existing()) / version.source.removeprefix(f"{root}/")
    folder, _, name = str(version.source).rpartition("/")
    path = artifact_folder(folder) / name
    if not path.is_file() or digest(path) != version.tags[tags.DIGEST]:
        raise RegistryError(
            f"{version.name}/{version.version}: {name} is missing or damaged.",
            "Restore it from a backup or a bundle, or use another version.",
        )
    return path


def _figure_of_another_case(version: Version, name: str) -> Path | None:
    """Find a figure that a report of swelter 0.1 links to. It stored each with its own case."""
    words = set(Path(name).stem.split("."))
    for other in study_named(version.study).versions:
        same_report = other.variant in words and other.has_the_report_of(version)
        if same_report and (path := figures(other).get(name)):
            return path
    return None


def _folder(locate: Callable[..., Path], version: Version) -> Path:
    # A home's files are checked at each use. A server's are copied, which is done only once.
    return (_located if is_embedded() else _copied)(locate, version.reference, version.edition)


def _located(locate: Callable[..., Path], reference: str, edition: ReportFiles) -> Path:
    return locate(find_version(reference), existing())


_copied = functools.cache(_located)
