"""The comparison of registered attribution models. Nothing is trained."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swelter.attribution.explain.agreement import write_robustness
from swelter.attribution.report import write_comparison
from swelter.errors import RegistryError
from swelter.kinds import kind_named
from swelter.registry import tags
from swelter.registry.reading import results_folder
from swelter.results import Results
from swelter.saved import verify
from swelter.tables import join_tables, relaxed, write_tables
from swelter.util.reductions import numpy_reductions
from swelter_flows.api.models import version_of
from swelter_flows.engine.output import published_in


@numpy_reductions()
def compare(models: Sequence[str], *, out: str | Path = "results/comparison") -> Results:
    """Set registered attribution runs side by side, and judge each claim over them.

    ``models`` are references as for `swelter.event`. Runs of the same site count as its variants,
    the first as its base. The folder gets ``comparison.html`` and the joined result files.
    """
    folders = {
        f"{each.name}/{each.version}": results_folder(each) for each in map(_ensemble, models)
    }
    runs = {version: (Results(folder), verify(folder)) for version, folder in folders.items()}
    uses = Counter((facts["site"], facts["variant"]) for _, facts in runs.values())

    schemas = relaxed(kind_named("attribution").table_schemas())
    with (
        published_in(Path(out), "compare", schemas) as draft,
        tempfile.TemporaryDirectory() as scratch,
    ):
        parts = [Path(scratch, str(number)) for number in range(len(runs))]
        (draft / "shap").mkdir()
        for part, (version, (results, facts)) in zip(parts, runs.items(), strict=True):
            site, variant = facts["site"], facts["variant"]
            study, number = version.partition(".")[0], version.rpartition("/")[2]
            label = variant if uses[site, variant] == 1 else f"{variant} of {study} v{number}"
            names = [Path(name).stem for name in facts["files"] if name.endswith(".csv")]
            write_tables(
                {name: results.table(name) for name in names}, part, site=site, variant=label
            )
            shutil.copyfile(results.shap_path(site, variant), Results(draft).shap_path(site, label))
        join_tables(parts, draft)
        write_robustness(Results(draft))
        write_comparison(draft)
    return Results(Path(out).absolute())


def _ensemble(model: str) -> Any:
    version = version_of(model)
    if version.tags.get(tags.ROLE) != "ensemble":
        raise RegistryError(
            f"{model} is not an attribution ensemble.", "`swelter models list` shows those."
        )
    return version
