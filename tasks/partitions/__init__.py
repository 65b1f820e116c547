"""Ways to divide the training samples among clients, one to a file."""
