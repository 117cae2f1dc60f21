"""Plumbing that every layer shares: errors, files, settings, progress, registries and the MLflow client."""
