"""Progress and logs go to stderr, so that stdout holds only results."""

from rich.console import Console

# Users' text passes through here, so none of it is read as markup.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
