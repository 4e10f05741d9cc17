"""The errors that a user can mend. Each message names the place, the cause and the remedy."""


class SwelterError(Exception):
    """A mistake in what swelter was given. The command prints it and exits with status 2."""


class StudyError(SwelterError):
    """The study file, or an override of it, is not valid."""


class DataError(SwelterError):
    """The data cannot be read, or cannot answer the study."""


class DownloadError(SwelterError):
    """A provider refused or failed to deliver."""


class PluginError(SwelterError):
    """A plugin or an extra is missing, or a plugin broke its contract."""


class RegistryError(SwelterError):
    """A registered model is missing or damaged."""
