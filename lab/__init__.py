"""One run: its config, its parts, the engines that carry it out, and its records."""
