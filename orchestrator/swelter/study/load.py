"""From a study file to one validated study for each variant, and back."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from swelter.attribution.study import CONTROLS, AttributionStudy
from swelter.errors import StudyError
from swelter.extension.catalogue import Catalogue, P
from swelter.options import Options, did_you_mean, one_or_many
from swelter.study.base import Study
from swelter.study.blocks import Name
from swelter.study.document import read_document
from swelter.study.overlay import Overrides, as_overlay, check_nulls, merge, override

BASE = "base"
MAX_VARIANTS = 200
KINDS = {
    "attribution": "swelter.attribution.study:AttributionStudy",
    "forecast": "swelter.forecasting.study:ForecastStudy",
}
Block = TypeVar("Block", bound=Options)


def load_studies(
    path: str | Path, overrides: Overrides = (), catalogue: Catalogue | None = None
) -> dict[str, Study]:
    """Return the study of each variant by name, ``base`` first. No data are touched."""
    path = Path(path)
    written, changes = _plugins_named(read_document(path)), as_overlay(overrides)
    document = _plugins_named(override(written, changes))
    overlays = _overlays(document, str(path))
    base = {key: value for key, value in document.items() if key not in ("variants", "controls")}
    context = {"folder": path.absolute().parent, "catalogue": catalogue or Catalogue()}
    origin = f"{path} (with --set)" if changes else str(path)
    studies = {}
    for name, overlay in overlays.items():
        where = origin if name == BASE else f"{origin}, variant {name}"
        studies[name] = parse_study(merge(base, overlay), where, context)
        check_nulls(overlay, written, base, studies[name].model_dump(mode="json"), origin=where)
    if isinstance(variants := changes.get("variants"), dict):  # their own nulls are checked above
        changes["variants"] = {name: None for name, body in variants.items() if body is None}
    known = studies[BASE].model_dump(mode="json") | {"variants": None, "controls": None}
    check_nulls(changes, written, known, origin=origin)
    return studies


def parse_study(
    document: Mapping[str, Any], origin: str, context: dict[str, Any] | None = None
) -> Study:
    """Return one variant's study from plain values. ``origin`` names them in messages."""
    kind = document.get("kind", "attribution")
    if not isinstance(kind, str) or kind not in KINDS:
        raise StudyError(f"{origin}: kind: {kind!r} is not one of {', '.join(KINDS)}.")
    model: type[Study] = pkgutil.resolve_name(KINDS[kind])
    for key in document.keys() - model.model_fields.keys():
        if nearest := did_you_mean(key, ["variants", "controls"]):
            raise StudyError(f"{origin}: unknown key '{key}'.{nearest}")
    try:
        return model.model_validate(document, context=context or {"catalogue": Catalogue()})
    except ValidationError as error:
        raise StudyError(_explain(error, origin)) from None


def parse_options(model: type[Block], document: Mapping[str, Any], origin: str) -> Block:
    """Return settings that are no part of a study, refused in the same words as a study's."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise StudyError(_explain(error, origin)) from None


def parse_plugin(protocol: type[P], block: Mapping[str, Any], catalogue: Catalogue) -> P:
    """Return the plugin of a block such as ``{use: spi, days: 60}``."""
    options = {key: value for key, value in block.items() if key != "use"}
    try:
        return catalogue.find(protocol, block["use"]).model_validate(options)
    except ValidationError as error:
        raise StudyError(_explain(error, f"the options of '{block['use']}'")) from None


def as_document(studies: Mapping[str, Study]) -> dict[str, Any]:
    """Return a study file, with every default written out, that loads as these studies."""
    resolved = {name: study.model_dump(mode="json") for name, study in studies.items()}
    base = resolved.pop(BASE)
    variants = {name: _difference(base, each) for name, each in resolved.items()}
    return base | ({"variants": variants} if variants else {})


def _difference(base: Any, changed: Any) -> Any:
    """Return the overlay that turns ``base`` into ``changed``."""
    mappings = isinstance(base, dict) and isinstance(changed, dict)
    if not mappings or base.get("use") != changed.get("use"):
        return changed
    keys = [key for key in base | changed if base.get(key) != changed.get(key)]
    return {key: _difference(base.get(key), changed.get(key)) for key in keys}


def _plugins_named(document: dict[str, Any]) -> dict[str, Any]:
    """Give each plugin that has a default a block with `use`, so that an overlay can add to it."""
    if document.get("kind", "attribution") != "attribution":
        return document
    blocks = {}
    for key, field in AttributionStudy.model_fields.items():
        if isinstance(field.default, dict) and "use" in field.default:
            block = document.get(key, {})
            block = {"use": block} if isinstance(block, str) else block
            blocks[key] = field.default | block if isinstance(block, dict) else block
    return document | blocks


def _overlays(document: dict[str, Any], origin: str) -> dict[str, dict[str, Any]]:
    try:
        variants = TypeAdapter(dict[Name, dict[str, Any]]).validate_python(
            document.get("variants") or {}
        )
    except ValidationError as error:
        raise StudyError(_explain(error, f"{origin}: variants")) from None
    controls = [str(name) for name in one_or_many(document.get("controls") or [])]
    if controls and document.get("kind") == "forecast":
        raise StudyError(f"{origin}: controls: a forecast has none.", "Write `variants` instead.")
    for name in controls:
        if name not in CONTROLS:
            raise StudyError(
                f"{origin}: controls: no control is called '{name}'.{did_you_mean(name, CONTROLS)}",
                f"Use any of: {', '.join(CONTROLS)}.",
            )
    names = [name.casefold() for name in (BASE, *variants, *controls)]
    if len(names) > MAX_VARIANTS:
        raise StudyError(
            f"{origin}: {len(names)} variants; the limit is {MAX_VARIANTS}.", "Split it."
        )
    for name in names:
        if names.count(name) > 1:
            raise StudyError(f"{origin}: variants: the name '{name}' is taken.", "Choose another.")
    for name, overlay in variants.items():
        if fixed := overlay.keys() & {"name", "kind", "variants", "controls"}:
            raise StudyError(
                f"{origin}: variants.{name}: a variant cannot change `{min(fixed)}`.", "Remove it."
            )
    return {BASE: {}, **variants, **{name: CONTROLS[name] for name in controls}}


def _explain(error: ValidationError, origin: str) -> str:
    """Return pydantic's complaints as lines that name the file, the place and the value."""
    lines = []
    for problem in error.errors()[:5]:
        # Steps in brackets are pydantic's own, for the members of a union.
        place = ".".join(str(step) for step in problem["loc"] if "[" not in str(step))
        if problem["type"] == "value_error":
            cause = problem["msg"].removeprefix("Value error, ")
        elif problem["type"] == "missing":
            cause = "this is required. Add it"
        elif problem["type"] in ("model_type", "dict_type"):
            cause = f"expected a block of `key: value`, not {problem['input']!r:.60}"
        else:
            cause = f"{problem['msg'].replace('Input should', 'should')}, not "
            cause += f"{problem['input']!r:.60}"
        lines.append(": ".join(filter(None, (origin, place, cause.rstrip(".") + "."))))
    return "\n".join(dict.fromkeys(lines))
