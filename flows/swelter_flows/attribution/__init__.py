"""The attribution flow, its stages, and what it registers."""
