"""Datasets: readers, the shading recipe, shards, the loader and the scene renderer."""
