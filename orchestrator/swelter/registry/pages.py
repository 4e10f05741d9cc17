"""MLflow's own pages, over this home's registry."""

import json
from typing import Any

from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.mlflow_internals import server_app
from swelter.registry.store import existing, tracking_uri

# Without these, a browser's first visit shows a tour, a chat panel and pages on language models.
FIRST_VISIT = {
    "mlflow.workflowType_v1": '"machine_learning"',
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
    "_mlflow_model_registry_promo_modal_dismissed_v1": "true",
}
# MLflow frames a report so that its scripts run and its links do not work. This turns that round.
REFRAME = """
new MutationObserver(() => {
  for (const frame of document.querySelectorAll(".mlflow-html-iframe[sandbox=allow-scripts]")) {
    frame.sandbox = "allow-same-origin";
    frame.src = frame.src;
  }
}).observe(document, {childList: true, subtree: true});
"""
PREAMBLE = (
    f"<script>for (const [key, value] of Object.entries({json.dumps(FIRST_VISIT)})) "
    f"localStorage[key] ??= value;{REFRAME}</script>"
    "<style>button[data-assistant-ui] {display: none}</style>"
)


def web_app() -> Any:
    """Return MLflow's ASGI app, without the job runner and the workers that make it heavy."""
    existing()
    return server_app(tracking_uri(), ARTIFACT_ROOT, PREAMBLE)
