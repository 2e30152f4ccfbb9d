"""Readers, writers, public datasets and simulated participants."""
