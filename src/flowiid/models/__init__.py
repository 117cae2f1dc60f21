"""The FlowIID network, its checkpoints, and decomposing with it."""
