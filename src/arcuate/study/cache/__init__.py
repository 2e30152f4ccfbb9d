"""Finished tasks, kept under keys made of their inputs and their code."""
