"""Sources: from a provider's files to a Dataset in the vocabulary."""
