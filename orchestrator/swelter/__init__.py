"""The core of swelter: the science, usable from a notebook without any server."""
