"""Making sure, before any training, that its results can be registered."""

from swelter.registry.store import check_registry as check_registry
from swelter.registry.store import open_registry as open_registry
