"""A file for each format, and the search for responses in folders."""
