"""Analyses of models against brains, and what they share."""
