"""The forecast flow, its stages, and what it registers."""
