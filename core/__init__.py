"""What every room shares: flat models, the update matrix, the training loop, registries."""
