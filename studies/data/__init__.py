"""Looking at a dataset before any run."""
