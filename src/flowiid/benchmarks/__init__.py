"""Metrics, protocols, methods, the runner and statistics."""
