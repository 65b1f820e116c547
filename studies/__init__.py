"""Many runs, and reading them."""
