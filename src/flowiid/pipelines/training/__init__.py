"""One training loop, and the tasks that it runs: the VAE, the flow and fine-tuning."""
