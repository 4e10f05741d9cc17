"""MLflow's own pages, over this home's registry."""

import json
import os
from pathlib import Path
from typing import Any

from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.store import existing, tracking_uri

# Without these, a browser's first visit shows a tour, a chat panel and pages on language models.
FIRST_VISIT = {
    "mlflow.workflowType_v1": '"machine_learning"',
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
    "_mlflow_model_registry_promo_modal_dismissed_v1": "true",
}
PREAMBLE = (
    f"<script>for (const [key, value] of Object.entries({json.dumps(FIRST_VISIT)})) "
    "localStorage[key] ??= value</script><style>button[data-assistant-ui] {display: none}</style>"
)


def web_app() -> Any:
    """Return MLflow's ASGI app, without the job runner and the workers that make it heavy."""
    existing()
    from mlflow.server import constants

    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: tracking_uri(),
            constants.REGISTRY_STORE_URI_ENV_VAR: tracking_uri(),
            constants.ARTIFACT_ROOT_ENV_VAR: ARTIFACT_ROOT,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
            "_MLFLOW_SGI_NAME": "uvicorn",
        }
    )
    from mlflow.server import app
    from mlflow.server.fastapi_app import assistant_router, create_fastapi_app

    # The assistant runs shell commands for whoever reaches the port, and these pages ask no login.
    assistant_router.routes.clear()
    page = Path(str(app.static_folder), "index.html").read_text(encoding="utf-8")
    app.view_functions["serve"] = lambda: page.replace("<head>", f"<head>{PREAMBLE}", 1)
    return create_fastapi_app()
