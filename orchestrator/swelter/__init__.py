"""Say what drove the heat, how much likelier warming made it, and how warm it will be next.

``swelter.run``, ``swelter.open_results``, ``swelter.load_model`` and the other functions behind the
commands are imported on first use. This is the one place where the core reaches up to the flows:
the science in the subpackages needs neither them nor a server.
"""

import importlib
from typing import Any

_RESULTS = ["Results", "open_results"]


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name not in __dir__():
        raise AttributeError(f"module 'swelter' has no attribute {name!r}")
    module = "swelter.results" if name in _RESULTS else "swelter_flows"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return [*_RESULTS, *importlib.import_module("swelter_flows").__all__]
