"""What a plugin is written against: the five protocols and the hook that registers them."""

from swelter.extension.architecture import Architecture
from swelter.extension.explainer import Explainer
from swelter.extension.forecaster import Forecaster
from swelter.extension.hooks import hookimpl
from swelter.extension.land import LandProxy
from swelter.extension.plugin import Plugin
from swelter.extension.source import Source
from swelter.options import Options, Paths

__all__ = [
    "Architecture",
    "Explainer",
    "Forecaster",
    "LandProxy",
    "Options",
    "Paths",
    "Plugin",
    "Source",
    "hookimpl",
]
