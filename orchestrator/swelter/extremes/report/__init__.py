"""The report of an extremes study. It is made from the result files in a folder alone."""
