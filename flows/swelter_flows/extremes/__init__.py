"""The flow of an extremes study."""
