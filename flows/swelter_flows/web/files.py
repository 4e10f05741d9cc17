"""The files that the pages hand out. All but figures are first checked against their digests."""

import base64
import functools
import io
import tempfile
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, HTMLResponse, Response

from swelter.errors import RegistryError
from swelter.findings import FINDINGS
from swelter.registry import tags
from swelter.registry.reading import (
    artifact_folder,
    find_version,
    model_folder,
    results_folder,
    study_folder,
)
from swelter.registry.runs import SERVED_ROLES
from swelter.registry.store import is_embedded
from swelter.report.page import FIGURES, with_versions
from swelter.report.plot import Plot
from swelter.report.style import styled
from swelter.saved import MANIFEST, verify
from swelter.util.files import digest
from swelter.versions import Version
from swelter_flows.api.models import export_model
from swelter_flows.web.versions import REPORT, SHAP_ROLES, Member, ReportFiles, find, run_of

# A stored page may be from someone else's bundle. It gets no script, no cookie and no network.
STORED_FILE_POLICY = (
    "sandbox allow-downloads; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
STORED_FILE_HEADERS = {"Content-Security-Policy": STORED_FILE_POLICY, "Cache-Control": "no-cache"}
SHOWN_IN_BROWSER = (".html", ".png")
drawing = threading.Lock()  # matplotlib's settings and netCDF's files are not for two threads


def tables_folder(version: Version) -> Path:
    """Return the tables of a version's place and variant."""
    return _folder(results_folder, version)


def result_files(version: Version) -> dict[str, Path]:
    """Return the tables and other result files of a version and of its study, by name."""
    paths = [*_folder(study_folder, version).iterdir(), *tables_folder(version).iterdir()]
    by_name = {path.name: path for path in paths if path.is_file()}
    return {name: by_name[name] for name in sorted(by_name.keys() - {MANIFEST, REPORT, FINDINGS})}


def figures(version: Version) -> dict[str, Path]:
    """Return the figures that are stored with a version's report, as the report names them."""
    paths = sorted(_folder(study_folder, version).glob(f"{FIGURES}/*"))
    return {f"{FIGURES}/{path.name}": path for path in paths}


def stored_file(version: Version, name: str) -> Response:
    """Return a version's report, or one of its `figures` or `result_files`."""
    if name == REPORT:
        path: Path | None = _folder(study_folder, version) / REPORT
    elif name.startswith(f"{FIGURES}/"):
        path = figures(version).get(name)
    else:
        path = result_files(version).get(name)
    if not (path and path.is_file()):
        raise RegistryError(f"{version.reference} has no file {name}.", "Its page lists them.")
    if name == REPORT:
        page = with_versions(path.read_text(encoding="utf-8", errors="replace"), [version])
        return HTMLResponse(page, headers=STORED_FILE_HEADERS)
    return respond_with(path)


def picture(version: Version, name: str) -> str | None:
    """Return one of a report's figures as the ``src`` of an image, if it is stored."""
    path = figures(version).get(f"{FIGURES}/{name}.png")
    return _data_url(path.read_bytes()) if path else None


def drawn(plot: Plot) -> str:
    """Return a figure as the ``src`` of an image."""
    with drawing, styled():
        plot.figure().savefig(png := io.BytesIO(), format="png")
    return _data_url(png.getvalue())


def _data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def respond_with(path: Path, name: str | None = None) -> FileResponse:
    """Return a file as a download; or, for a page or a picture, to be shown where it cannot act."""
    return FileResponse(
        path,
        headers=STORED_FILE_HEADERS,
        filename=name or path.name,
        content_disposition_type="inline" if path.suffix in SHOWN_IN_BROWSER else "attachment",
    )


def download(reference: str, scratch: Path) -> FileResponse:
    """Return a served version as its bundle, a member as a zip file, or a file of SHAP values."""
    version = find_version(reference)
    name, role = _download_name(version), version.role
    if role not in (*SERVED_ROLES, "member"):
        path = _single_file(version)
        return respond_with(path, name + path.suffix)
    packed = tempfile.TemporaryDirectory(dir=scratch)
    path = Path(packed.name, "packed.zip")
    if role in SERVED_ROLES:
        export_model(reference, path)
    else:
        verify(folder := model_folder(version))
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, Path(name, file.relative_to(folder)))
    response = respond_with(path, f"{name}.zip")
    response.background = BackgroundTask(packed.cleanup)
    return response


def _download_name(version: Version) -> str:
    """Name a member by its model's version and its own number, which its version is not."""
    (shown,) = find([version.reference])
    model = shown.ensemble if isinstance(shown, Member) else shown
    member = shown.label.replace(" ", "-") if isinstance(shown, Member) else ""
    part = version.name.removeprefix(model.name).lstrip(".")
    subject = part if version.role in SHAP_ROLES else ""
    return ".".join(filter(None, (model.name, f"v{model.version}", member, subject)))


def _single_file(version: Version) -> Path:
    if tags.DIGEST not in version.tags:  # it is among its run's results, under their manifest
        root = run_of(version).info.artifact_uri
        return results_folder(version) / version.source.removeprefix(f"{root}/")
    folder, _, name = version.source.rpartition("/")
    path = artifact_folder(folder) / name
    if not path.is_file() or digest(path) != version.tags[tags.DIGEST]:
        raise RegistryError(
            f"{version.reference}: {name} is missing or damaged.",
            "Restore it from a backup or a bundle, or use another version.",
        )
    return path


def _folder(locate: Callable[[Version], Path], version: Version) -> Path:
    # A home's files are checked at each use. A server's are copied, which is done only once.
    if is_embedded():
        return locate(version)
    return _copied(locate, version.reference, ReportFiles.of(version))


@functools.cache
def _copied(locate: Callable[[Version], Path], reference: str, files: ReportFiles) -> Path:
    return locate(find_version(reference))
