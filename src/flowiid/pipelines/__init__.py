"""Parameters, training, tracking, the DVC stages and workspace set-up."""
