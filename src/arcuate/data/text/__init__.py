"""Corpora, labelled examples and minimal-pair items."""
