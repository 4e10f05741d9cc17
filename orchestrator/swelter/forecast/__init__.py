"""How warm a region will be in the coming weeks."""
