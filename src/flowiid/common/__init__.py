"""Plumbing that every layer shares: errors, files, settings, progress and parallel maps."""
