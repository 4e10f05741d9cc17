"""A run with its models, as one file that any home can import.

``bundle.json`` lists the runs, and ``manifest.json`` the digest of every file. ``results/`` holds
the artifacts of the site's or region's run, and ``children/<n>/`` those of its members. A model is
stored as its data alone: the files through which MLflow loads it are written anew on import.
"""

from __future__ import annotations

import dataclasses
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from swelter.errors import RegistryError
from swelter.kinds import kind_names
from swelter.registry.archive import PLACE, pack, unpack
from swelter.registry.listing import children_of, versions_in
from swelter.registry.loader import limits_files, load_folder
from swelter.registry.reading import (
    artifact_folder,
    model_folder,
    results_folder,
    study_folder,
)
from swelter.registry.runs import PROVENANCE, SERVED_ROLES, Run, RunToRegister
from swelter.registry.tags import DIGEST, IMPORTED
from swelter.registry.withholding import withhold_observations
from swelter.saved import MANIFEST, seal, verify
from swelter.study.blocks import Name
from swelter.util.files import digest
from swelter.versions import Version

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as MlflowRun

MODEL_ROLES = (*SERVED_ROLES, "member")
# The other tags describe a run's standing in one registry.
TAGS = (
    *("kind", "site", "region", "variant", "model", "members", "member", "trial"),
    *("first_day", "last_day", "test_years", "flaw"),
)
NO_SCRIPTS = (
    b'<!doctype html><meta http-equiv="Content-Security-Policy" '
    b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)

Place = Annotated[str, Field(pattern=rf"^{PLACE}\Z")]
Key = Annotated[str, Field(pattern=r"^\w[\w -]{0,100}(\.\w[\w -]{0,100}){0,19}\Z", max_length=250)]
Text = Annotated[str, Field(max_length=6000)]
Role = Literal["ensemble", "forecaster", "model", "member", "shap", "member-shap", "reservoir"]


class _Run(BaseModel, regex_engine="python-re"):
    name: Key
    params: dict[Key, Text]
    metrics: dict[Key, list[float]]
    tags: dict[Key, Key | Annotated[str, Field(pattern=r"^[\w ,.-]{0,2000}\Z")]]
    versions: dict[Place, tuple[Key, Role]]

    def served(self) -> dict[str, str]:
        return {
            place: name for place, (name, role) in self.versions.items() if role in SERVED_ROLES
        }


class _Contents(BaseModel, regex_engine="python-re"):
    study: Name
    parent: _Run
    children: list[_Run] = Field(max_length=20_000)

    @model_validator(mode="after")
    def _is_one_case(self) -> Self:
        tags = self.parent.tags
        place = tags.get("site") or tags.get("region")
        if not (
            place
            and "variant" in tags
            and tags.get("kind") in kind_names()
            and self.parent.served()
        ):
            raise ValueError("it names no model")
        case = f"{self.study}.{place}.{tags['variant']}."
        for run in (self.parent, *self.children):
            if not all(f"{name}.".startswith(case) for name, _ in run.versions.values()):
                raise ValueError(f"it names models outside {case[:-1]}")
        if any(child.served() for child in self.children):
            raise ValueError("a member stands as a whole model")
        return self


def write_bundle(
    version: Version,
    texts: Callable[[Path], Mapping[str, str]],
    path: Path,
    client: MlflowClient,
    *,
    with_data: bool,
) -> None:
    """Write the run of a version, with the ``texts`` that its result files give, as a bundle."""
    results_folder(version)
    parent = client.get_run(version.run_id)
    versions = [each for each in versions_in(version.run_id, client) if not each.is_copy]
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        folder = Path(scratch)
        contents = _Contents(
            study=version.study,
            parent=_copy(parent, versions, folder / "results", client),
            children=[
                _copy(child, versions, folder / "children" / str(number), client)
                for number, child in enumerate(children_of(parent, client))
            ],
        )
        _add_study_files(study_folder(version), folder / "results", contents.parent.name)
        listing = {"bundle.json": contents.model_dump_json(indent=1)}
        for name, text in {**_texts(texts, folder / "results"), **listing}.items():
            (folder / name).write_text(text, encoding="utf-8")
        if not with_data:
            withhold_observations(folder)
        seal(folder, "bundle")
        pack(folder, path)


def _texts(write: Callable[[Path], Mapping[str, str]], results: Path) -> Mapping[str, str]:
    """Return the methods and citations. A run that came in a bundle has its sender's."""
    sent = [path for path in results.iterdir() if path.suffix in (".md", ".bib")]
    return {path.name: path.read_text(encoding="utf-8") for path in sent} or write(results)


def _add_study_files(study: Path, results: Path, case: str) -> None:
    """Add the files of the whole study to a case's own, less the figures of other cases."""
    cases = json.loads((study / PROVENANCE).read_bytes())["read"]
    # A figure's name has its place and its variant between dots, as a run's has.
    others = {word for each in cases for word in each.split(".")} - set(case.split("."))
    figures = [path for path in study.glob("figures/*") if others.isdisjoint(path.stem.split("."))]
    for path in (*filter(Path.is_file, study.iterdir()), *figures):
        if not (copy := results / path.relative_to(study)).exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)


def _copy_files(folder: Path, to: Path) -> None:
    """Copy a folder without its permissions: a home may be read-only, and the copy is changed."""
    for file in filter(Path.is_file, folder.rglob("*")):
        (copy := to / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _copy(run: MlflowRun, versions: list[Version], to: Path, client: MlflowClient) -> _Run:
    info, data = run.info, run.data
    to.mkdir(parents=True)
    if client.list_artifacts(info.run_id):
        _copy_files(artifact_folder(info.artifact_uri, client), to)
    places = {}
    for each in (each for each in versions if each.run_id == info.run_id):
        place, role = each.source.removeprefix(f"{info.artifact_uri}/"), each.role
        places[place] = each.name, role
        if role in MODEL_ROLES:
            verify(model := model_folder(each, client))
            for limits in limits_files(to / place):
                (moved := to / limits.relative_to(to / place)).parent.mkdir(exist_ok=True)
                limits.replace(moved)
            shutil.rmtree(to / place)
            _copy_files(model, to / place)
        elif DIGEST in each.tags and digest(to / place) != each.tags[DIGEST]:
            raise RegistryError(
                f"{each.reference}: {place} is missing or damaged.",
                "Restore it from a backup or a bundle, or use another version.",
            )
    curves = {name: client.get_metric_history(info.run_id, name) for name in sorted(data.metrics)}
    return _Run(
        name=info.run_name,
        params=data.params,
        metrics={k: [m.value for m in sorted(v, key=lambda m: m.step)] for k, v in curves.items()},
        tags={tag: data.tags[f"swelter.{tag}"] for tag in TAGS if f"swelter.{tag}" in data.tags},
        versions=dict(sorted(places.items())),
    )


def read_bundle(path: Path, folder: Path) -> RunToRegister:
    """Unpack a bundle into an empty folder, check that its models load, and return its run."""
    unpack(path, folder)
    try:
        return _run_in(folder, path.name)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"bundle.json: {'.'.join(map(str, first['loc']))!r:.200}: {first['msg']}"
    except RegistryError as error:
        cause = error.cause.replace(f"{folder}/", "").replace(f"{folder}: ", "")
    except (OSError, KeyError, TypeError, ValueError) as error:
        cause = f"a model in it cannot be rebuilt ({error!r:.200})"
    raise RegistryError(f"{path}: {cause.rstrip('.')}.", "Ask its sender to export it again.")


def _run_in(folder: Path, origin: str) -> RunToRegister:
    if verify(folder).get("kind") != "bundle":
        raise RegistryError("it is not a bundle")
    contents = _Contents.model_validate_json((folder / "bundle.json").read_bytes())
    verify(folder / "results")
    for place, name in contents.parent.served().items():
        if load_folder(folder / "results" / place).name != name:
            raise RegistryError(f"{name} holds another model than its name says")
    for page in folder.rglob("*.html"):  # MLflow's pages would run a script in it
        if not (text := page.read_bytes()).startswith(NO_SCRIPTS):
            page.write_bytes(NO_SCRIPTS + text)
    parent = _as_run(contents.parent, folder / "results")
    texts = {file.name: file for file in folder.iterdir() if file.suffix in (".md", ".bib")}
    parent = dataclasses.replace(
        parent, files={**parent.files, **texts}, tags={**parent.tags, IMPORTED: origin}
    )
    children = [_as_run(c, folder / "children" / str(n)) for n, c in enumerate(contents.children)]
    return RunToRegister(contents.study, digest(folder / MANIFEST), parent, children)


def _as_run(run: _Run, folder: Path) -> Run:
    models = {p: folder / p for p, (_, role) in run.versions.items() if role in MODEL_ROLES}
    for place in run.versions:
        if place in models:
            verify(folder / place)
        elif not (folder / place).is_file():
            raise RegistryError(f"{place} is missing")
    files = {
        file.relative_to(folder).as_posix(): file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(map(file.is_relative_to, models.values()))
    }
    tags = {f"swelter.{tag}": run.tags[tag] for tag in TAGS if tag in run.tags}
    places = (file.relative_to(folder).as_posix() for file in limits_files(folder))
    limits = {place: files.pop(place) for place in places}
    return Run(run.name, run.params, run.metrics, tags, files, models, run.versions, limits)
