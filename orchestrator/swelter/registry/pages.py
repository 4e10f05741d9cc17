"""MLflow's own pages, over this home's registry."""

import os
from typing import Any

from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.store import connect, tracking_uri


def web_app() -> Any:
    """Return MLflow's ASGI app, without the job runner and the workers that make it heavy."""
    from mlflow.server import constants

    connect()
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: tracking_uri(),
            constants.REGISTRY_STORE_URI_ENV_VAR: tracking_uri(),
            constants.ARTIFACT_ROOT_ENV_VAR: ARTIFACT_ROOT,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "_MLFLOW_SGI_NAME": "uvicorn",
        }
    )
    from mlflow.server.fastapi_app import create_fastapi_app

    return create_fastapi_app()
