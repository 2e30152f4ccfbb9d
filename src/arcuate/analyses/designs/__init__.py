"""Designs in which each item has every condition: their cells, tests and wording."""
