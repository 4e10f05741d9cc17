"""The errors that a user can mend. Each names the place, the cause and the remedy."""

from typing import Self


class SwelterError(Exception):
    """A mistake in what swelter was given. The command prints it and exits with status 2.

    Parameters
    ----------
    cause
        Where, and what is wrong, as whole sentences.
    remedy
        What the user can do about it. A caller that knows better can give its own in its place.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".rstrip()

    def within(self, place: str) -> Self:
        """Return the same error, with the name of a file or a setting before its cause."""
        return type(self)(f"{place}: {self.cause}", self.remedy)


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
