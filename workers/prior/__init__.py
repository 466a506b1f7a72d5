"""Train the weights that every blend starts from, on simulated series alone."""
