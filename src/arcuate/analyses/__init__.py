"""Labelled arrays in, tidy tables out."""
