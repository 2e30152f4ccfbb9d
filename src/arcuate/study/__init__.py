"""Reads a study or a command's inputs, plans tasks, caches them, and runs them here or on a cluster."""
