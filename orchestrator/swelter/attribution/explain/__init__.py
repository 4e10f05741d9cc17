"""From SHAP values to conclusions: shares, checks, claims and their verdicts."""
