"""Keeping the login in a server's URL out of messages and logs."""

from urllib.parse import unquote


def split_login(url: str) -> tuple[str, tuple[str, str] | None]:
    """Return a URL without its login and query, and the user and password if it had them."""
    scheme, separator, rest = url.partition("://")
    # A password may be written with / or ? in it, so all that precedes the last @ is the login.
    login, _, address = (rest if separator else url).rpartition("@")
    user, _, password = login.partition(":")
    bare = (scheme + separator if separator else "") + address.partition("?")[0]
    return bare, (unquote(user), unquote(password)) if login else None
