"""The study file: strict models, variants and overrides."""
