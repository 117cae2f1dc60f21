"""Architectures, their checkpoints, and decomposing with them."""
