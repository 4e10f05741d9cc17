"""What ``mlflow.pyfunc.load_model`` calls to rebuild a model from its data."""

import pkgutil
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

from swelter.errors import RegistryError
from swelter.registry.reading import model_folder
from swelter.saved import verify

# A saved model chooses among these by its kind. It cannot name code of its own.
LOADERS = {
    "ensemble": "swelter.attribution.model:Ensemble.load",
    "forecaster": "swelter.forecasting.model:ForecastModel.load",
}


def load_folder(folder: Path, client: MlflowClient | None = None) -> Any:
    """Return the model in a sealed folder, after checking its files."""
    manifest = verify(folder)
    if manifest["kind"] == "member":
        return _ensemble_of(manifest, client or MlflowClient()).with_member(folder)
    if manifest["kind"] not in LOADERS:
        raise RegistryError(f"{folder}: no loader for a '{manifest['kind']}'. Upgrade swelter.")
    return pkgutil.resolve_name(LOADERS[manifest["kind"]])(folder)


def _ensemble_of(member: dict[str, Any], client: MlflowClient) -> Any:
    """Return the ensemble that holds a member's preprocessing, which is stored only once."""
    if str(member["ensemble"]).isalnum():
        query = f"tags.swelter.model = '{member['ensemble']}' and tags.swelter.role = 'ensemble'"
        for version in client.search_model_versions(query):
            return load_folder(model_folder(version, client))
    raise RegistryError(
        "this member's ensemble, which holds its preprocessing, is not in the registry. Point "
        "mlflow.set_tracking_uri at the registry that the member came from."
    )


class _Pyfunc:
    def __init__(self, model: Any) -> None:
        self._model = model

    def predict(self, data: Any) -> Any:
        return self._model.predict(data)

    def get_raw_model(self) -> Any:
        return self._model


def _load_pyfunc(path: str) -> _Pyfunc:
    return _Pyfunc(load_folder(Path(path)))
