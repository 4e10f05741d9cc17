"""Runs, models and SHAP artifacts in MLflow. No other package imports MLflow."""
