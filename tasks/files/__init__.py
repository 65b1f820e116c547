"""Where a dataset's bytes come from: downloads, folders and archives, and the cache."""
