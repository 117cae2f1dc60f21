"""Protocols, metrics and methods; predicting, scoring, results and statistics."""
