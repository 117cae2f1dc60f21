"""Seeded procedural scenes, path-traced on Embree."""
