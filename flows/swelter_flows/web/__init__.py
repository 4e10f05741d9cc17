"""The front page of ``swelter ui``: plain HTML from the registry, with no script."""
