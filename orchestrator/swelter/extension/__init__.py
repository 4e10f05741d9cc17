"""What a plugin is written against: the six protocols, their values, and the registering hook."""

from swelter.extension.explainer import Explainer
from swelter.extension.forecaster import Forecaster
from swelter.extension.hooks import hookimpl
from swelter.extension.inputs import Attribution, Inputs, Layout
from swelter.extension.land import LandProxy
from swelter.extension.networks.architecture import Architecture
from swelter.extension.plugin import Plugin
from swelter.extension.reducer import Reducer
from swelter.extension.source import Request, Source
from swelter.options import Options, Paths
from swelter.util.files import expand

__all__ = [
    "Architecture",
    "Attribution",
    "Explainer",
    "Forecaster",
    "Inputs",
    "LandProxy",
    "Layout",
    "Options",
    "Paths",
    "Plugin",
    "Reducer",
    "Request",
    "Source",
    "expand",
    "hookimpl",
]
