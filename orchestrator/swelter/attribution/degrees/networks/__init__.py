"""Degrees by cross-fitted networks and their SHAP values: `degrees.model: networks`."""
